# A role cannot name "its own" Secrets or single annotations, so this narrows it. It needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: workqueue-operator
spec:
  failurePolicy: Fail
  matchConditions:
  # In any namespace, since an overlay may move it. The chart names its own account here.
  - name: operator
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:workqueue-operator$')
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
  variables:
  - {name: before, expression: dyn(oldObject)}
  - {name: after, expression: dyn(object)}
  - {name: both, expression: "[variables.before, variables.after].filter(o, o != null)"}
  - {name: action, expression: request.operation + ' ' + request.resource.resource}
  validations:
  - message: the WorkQueue operator may write only its own Secrets, which are Opaque, named <deployment>-workqueue and labelled as managed by it
    reason: Forbidden
    expression: |-
      request.resource.resource != 'secrets' || variables.both.all(secret,
        secret.type == 'Opaque' && secret.metadata.name.endsWith('-workqueue') &&
        secret.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'workqueue-operator')
  - message: the WorkQueue operator may change nothing of a pod but the annotations controller.kubernetes.io/pod-deletion-cost and workqueue.dev/settings
    reason: Forbidden
    expression: |-
      variables.action != 'UPDATE pods' ||
      variables.before.spec == variables.after.spec &&
      variables.before.metadata.?labels.orValue({}) == variables.after.metadata.?labels.orValue({}) &&
      variables.before.metadata.?finalizers.orValue([]) == variables.after.metadata.?finalizers.orValue([]) &&
      variables.before.metadata.?ownerReferences.orValue([]) == variables.after.metadata.?ownerReferences.orValue([]) &&
      variables.both.all(pod, pod.metadata.?annotations.orValue({}).all(key,
        key in ['controller.kubernetes.io/pod-deletion-cost', 'workqueue.dev/settings'] ||
        variables.before.metadata.?annotations[?key] == variables.after.metadata.?annotations[?key]))
  - message: the WorkQueue operator may delete only pods that have its sidecar
    reason: Forbidden
    expression: |-
      variables.action != 'DELETE pods' ||
      variables.before.spec.?initContainers.orValue([]).exists(c, c.name == 'workqueue-sidecar')
