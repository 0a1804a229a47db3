apiVersion: apps/v1
kind: Deployment
{{ include "workqueue.metadata" (list . "" dict) }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "workqueue.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "workqueue.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "workqueue.name" . }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
      - name: manager
        image: {{ include "workqueue.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --leader-elect
        - --sidecar-image={{ include "workqueue.image" . }}
        - --sidecar-pull-policy={{ .Values.image.pullPolicy }}
        {{- /* With --reuse-values, an earlier release has no such value. */}}
        - --sidecar-upgrades-concurrent={{ dig "sidecarUpgrades" "concurrent" 2 .Values.AsMap | int }}
        - --zap-log-level={{ .Values.logLevel }}
        {{- with .Values.watchNamespace }}
        - --namespace={{ . }}
        {{- end }}
        {{- with .Values.allowedBrokerHosts }}
        - {{ join "," . | print "--allowed-broker-hosts=" | quote }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        resources: {{ toJson .Values.resources }}
        securityContext: {{ toJson .Values.securityContext }}
