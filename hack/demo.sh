#!/usr/bin/env bash
# Takes the example from zero pods, through a backlog with a failing task and a rollout, back to zero,
# on the cluster of cluster.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
tasks=40
log=$NODE_DIR/workers.log

say() { printf '\n== %s\n' "$*"; }
fail() {
  kubectl describe workqueue tasks >&2
  kubectl logs --namespace workqueue-system deployment/workqueue-operator --tail 20 >&2
  echo "The demo failed: $*" >&2
  exit 1
}
pods() { kubectl get pods --selector app=tasks-worker "$@"; }
done_tasks() { grep -oE 'done task-[0-9]+' "$log" | sort -u | grep -c . || true; }

# A pod's log goes with the pod, so each is followed from its start.
follow_logs() {
  local pod
  for pod in $(pods --field-selector status.phase=Running --output name); do
    [[ $followed != *"$pod "* ]] || continue
    followed+="$pod "
    kubectl logs --follow --container worker "$pod" >>"$log" 2>&1 &
  done
}

say "Starting RabbitMQ"
broker=$("hack/$CLUSTER_DRIVER.sh" broker)

say "Installing the operator with Helm"
hack/install.sh

say "Applying examples/tasks.yaml"
sed "s/rabbitmq.default.svc/$broker/" examples/tasks.yaml | kubectl apply -f -
kubectl wait --for condition=Ready workqueue/tasks --timeout 2m || fail "the WorkQueue did not become ready."
kubectl get workqueue tasks

say "Waiting for the Deployment's first pod to go, as there is no work"
for ((SECONDS = 0; $(pods --output name | wc -l) > 0; )); do
  [ $SECONDS -lt 120 ] || fail "the idle workers were not scaled to zero."
  sleep 1
done

say "Publishing $tasks tasks of three seconds each, and one that always fails"
bodies=(fail)
for ((n = 1; n <= tasks; n++)); do bodies+=("task-$n..."); done
kubectl run producer --image localhost/workqueue-example:dev --restart Never --command -- \
  /producer -url "amqp://guest:guest@$broker:5672/%2F" -queue tasks "${bodies[@]}"

: >"$log"
row='%5s %8s %8s %9s %5s %5s %5s  %s\n' followed='' shown='' rolled='' SECONDS=0
# shellcheck disable=SC2059 # the rows share a format
printf "\n$row" TIME WAITING UNACKED RETRYING DEAD PODS DONE DECISION
while :; do
  follow_logs
  IFS='|' read -r waiting unacked retrying dead decision < <(kubectl get workqueue tasks \
    --output 'jsonpath={.status.messagesReady}|{.status.messagesUnacked}|{.status.messagesRetrying}|{.status.messagesDead}|{.status.decision}{"\n"}')
  running=$(pods --output name | grep -c . || true)
  finished=$(done_tasks)
  if [ "$waiting $unacked $retrying $dead $running $finished" != "$shown" ]; then
    shown="$waiting $unacked $retrying $dead $running $finished"
    # shellcheck disable=SC2059
    printf "$row" "${SECONDS}s" "${waiting:--}" "${unacked:--}" "${retrying:--}" "${dead:--}" "$running" "$finished" "$decision"
  fi
  if [ -z "$rolled" ] && [ "$finished" -ge $((tasks / 4)) ]; then
    rolled=$(kubectl rollout restart deployment/tasks-worker)
    echo "== Replacing every pod while its job runs: $rolled"
  fi
  [ "$shown" != "0 0 0 1 0 $tasks" ] || break
  [ $SECONDS -lt 300 ] || fail "after five minutes, $finished of $tasks tasks are done and $running pods are left."
  sleep 1
done

say "The failing task was retried after each delay, and is kept in the queue tasks.dead"
grep 'attempt . at fail' "$log" | sort

started=$(grep -c 'attempt . at task-' "$log")
[ "$started" = $tasks ] || fail "$tasks tasks were started $started times, so some were interrupted."
say "All $tasks tasks were done, the rollout interrupted none, and the workers are back at zero"
