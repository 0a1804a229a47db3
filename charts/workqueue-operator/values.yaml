# The image of the operator, and of the sidecar that it adds to workers.
image:
  repository: localhost/workqueue-operator
  # If this is empty, the chart's appVersion is used.
  tag: ""
  pullPolicy: IfNotPresent
# These apply only to the operator's pods. A worker's pod needs its own to pull the sidecar's image.
imagePullSecrets: []

# One replica is elected as the leader, and the others stand by.
replicaCount: 1

# Watch only this namespace, with no permissions in any other. If this is empty, all namespaces are watched.
watchNamespace: ""

# The brokers that a Secret may name, as host names, *.suffixes and CIDRs. An empty list allows any broker.
allowedBrokerHosts: []

sidecarUpgrades:
  # How many running Deployments are restarted at a time for a new sidecar or a new broker user. With 0, none is
  # restarted, and a Deployment gets the new sidecar when it scales to zero or its spec.workers changes.
  concurrent: 2

# The operator's log level: debug, info or error.
logLevel: info

crds:
  # Install and upgrade the CRD. Only one Helm release in a cluster can do this.
  enabled: true

rbac:
  # Let the built-in roles edit and admin write WorkQueues, and view read them.
  aggregateToDefaultRoles: true

admissionPolicy:
  # Install an admission policy that lets the operator change only its own Secrets and pod annotations.
  # It needs Kubernetes 1.30 or later. The default is true, unless watchNamespace is set and crds.enabled is false.
  enabled: null

metrics:
  # The ServiceMonitor and the PrometheusRule (the alerts) need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A Grafana dashboard, in a ConfigMap that Grafana's dashboard sidecar loads.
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
