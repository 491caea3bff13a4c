{{- if not .Values.policyOnly }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "respawn.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # A worker that cannot start must not hold up the drain of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "respawn.selector" . | nindent 6 }}
{{- end }}
