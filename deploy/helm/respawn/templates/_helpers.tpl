{{/* The full name is cut so that the longest suffix still fits in 63 characters. */}}
{{- define "respawn.name" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "respawn" $name) -}}
{{- $name = printf "%s-respawn" $name -}}
{{- end -}}
{{- $name | trunc 47 | trimSuffix "-" -}}
{{- end -}}

{{- define "respawn.selector" -}}
app.kubernetes.io/name: respawn
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "respawn.labels" -}}
{{ include "respawn.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "respawn.sandboxNamespace" -}}
{{ .Values.sandboxes.namespace | default .Release.Namespace }}
{{- end -}}

{{- define "respawn.url" -}}
http://{{ include "respawn.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end -}}

{{- define "respawn.podTemplate" -}}
apiVersion: v1
kind: Pod
{{ toYaml .Values.sandboxes.podTemplate }}
{{- end -}}
