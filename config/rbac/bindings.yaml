apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: workqueue-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: workqueue-operator}
subjects:
- {kind: ServiceAccount, name: workqueue-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: workqueue-operator-leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: workqueue-operator-leader-election}
subjects:
- {kind: ServiceAccount, name: workqueue-operator}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: workqueue-operator
spec:
  policyName: workqueue-operator
  validationActions: [Deny]
