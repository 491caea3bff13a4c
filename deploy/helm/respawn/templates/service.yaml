{{- if not .Values.policyOnly }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "respawn.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "respawn.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- end }}
