# The image of the operator, and of the sidecar that it adds to workers.
image:
  repository: localhost/workqueue-operator
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the operator's pods. A worker behind the sidecar needs its own.
imagePullSecrets: []

# One replica leads, and the others stand by.
replicaCount: 1

# Serve only this namespace, with no rights in any other. Empty: serve all.
watchNamespace: ""

# The brokers that a Secret may name: host names, *.suffixes and CIDRs. Empty: any.
allowedBrokerHosts: []

sidecarUpgrades:
  # How many running Deployments roll out a new sidecar at a time. 0: only when their spec.workers changes.
  concurrent: 2

# debug, info or error.
logLevel: info

crds:
  # Install and upgrade the CRD. Only one release in a cluster can.
  enabled: true

rbac:
  # Let the built-in roles edit and admin write WorkQueues, and view read them.
  aggregateToDefaultRoles: true

admissionPolicy:
  # Confine the operator to its own Secrets and pod annotations, from Kubernetes 1.30.
  # Unset: true, unless watchNamespace is set and crds.enabled is false.
  enabled: null

metrics:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi

# OpenShift admits this under restricted-v2. Where only anyuid is allowed, set seccompProfile to null.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []
