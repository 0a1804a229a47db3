{{- /* Whoever installs for one namespace and without the CRD may have no right to cluster-wide objects. */}}
{{- $enabled := dig "admissionPolicy" "enabled" nil .Values.AsMap }}
{{- if kindIs "invalid" $enabled }}
{{- $enabled = or .Values.crds.enabled (empty .Values.watchNamespace) }}
{{- end }}
{{- if and $enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $suffix := print "." .Release.Namespace }}
{{- $spec := (.Files.Get "generated/admission_policy.yaml" | fromYaml).spec }}
{{- $_ := printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace (include "workqueue.name" .) | set (first $spec.matchConditions) "expression" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "workqueue.metadata" (list . $suffix dict) }}
spec:
  {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "workqueue.metadata" (list . $suffix dict) }}
spec:
  policyName: {{ include "workqueue.name" . }}{{ $suffix }}
  validationActions: [Deny]
{{- end }}
