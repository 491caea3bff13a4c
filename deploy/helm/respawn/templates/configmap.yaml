{{- if and .Values.sandboxes.podTemplate (not .Values.policyOnly) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "respawn.name" . }}-pod-template
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
data:
  pod.yaml: |
    {{- include "respawn.podTemplate" . | nindent 4 }}
{{- end }}
