# Shortcuts for k9s, in the view :workqueues. Add them to the plugins.yaml that `k9s info` names.
# They need the kubectl plugin, sh and less.
plugins:
  workqueue-why:
    shortCut: Shift-Y
    description: Why
    scopes: [workqueues]
    command: sh
    background: false
    args: [-c, '"$@" 2>&1 | less -+F', sh, kubectl, workqueue, why, $NAME, --namespace, $NAMESPACE, --context, $CONTEXT]
  workqueue-jobs:
    shortCut: Shift-B
    description: Running jobs
    scopes: [workqueues]
    command: sh
    background: false
    args: [-c, '"$@" 2>&1 | less -+F', sh, kubectl, workqueue, jobs, $NAME, --namespace, $NAMESPACE, --context, $CONTEXT]
  workqueue-dead:
    shortCut: Shift-D
    description: Dead messages
    scopes: [workqueues]
    command: sh
    background: false
    args: [-c, '"$@" 2>&1 | less -+F', sh, kubectl, workqueue, dead, $NAME, --namespace, $NAMESPACE, --context, $CONTEXT]
