name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v5
      with:
        fetch-depth: 0 # the upgrade test builds the last release
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
    - run: sudo env "PATH=$PATH" .ci/run
