#!/usr/bin/env bash
# Installs the runtimes and AMQP libraries that these tests run, into .tools. It needs no root.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() { echo "$*" >&2; exit 1; }

# stale FOLDER PINS empties the folder, unless it holds these versions already.
stale() {
  [[ $(cat "$1/pins" 2>/dev/null) != "$2" ]] || return 1
  echo "Installing $2" >&2
  rm -rf "$1"
}

# from_debian FOLDER PACKAGE... unpacks packages with all that they need, but for the C library.
from_debian() (
  type -P apt-get >/dev/null || fail "The client tests need Debian or Ubuntu, for the Java and PHP clients."
  into=$1 downloads=$(mktemp -d)
  shift
  trap 'rm -rf "$downloads"' EXIT
  cd "$downloads"
  mkdir -p lists/partial archives/partial "$into"
  touch status
  # With a state of its own, apt works for any user.
  apt=(apt-get -qq -o "Dir::State::Lists=$downloads/lists" -o "Dir::State::status=$downloads/status" -o "Dir::Cache=$downloads"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "$@"
  rm -f archives/libc6_*
  for package in archives/*.deb; do dpkg-deb --extract "$package" "$into"; done
)

prefix=$PWD/.tools/clients
conda=(python=3.12 pika=1.3.1 celery=5.6.3 openjdk=21.0.10 nodejs=22.22.3)
npm=amqplib@2.4.4
# conda-forge has no Java client.
debian=('librabbitmq-client-java=5.0.0*' 'libslf4j-java=1.7.*')
pins="${conda[*]} $npm ${debian[*]}"
if stale "$prefix" "$pins"; then
  installer=$(type -P micromamba || type -P mamba || type -P conda) ||
    fail "The client tests need micromamba, mamba or conda: see https://conda-forge.org/download"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${conda[@]}" >&2
  PATH=$prefix/bin:$PATH npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix/npm" "$npm"
  from_debian "$prefix/debian" "${debian[@]}"
  echo "$pins" >"$prefix/pins"
fi

prefix=$PWD/.tools/php
# Nor has it PHP's AMQP extension. These are the distribution's own versions.
debian=(php-cli php-amqp php-symfony-{amqp-messenger,console,framework-bundle,yaml})
if stale "$prefix" "${debian[*]}"; then
  from_debian "$prefix" "${debian[@]}"
  echo "${debian[*]}" >"$prefix/pins"
fi
