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
{{ include "respawn.scheme" . }}://{{ include "respawn.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end -}}

{{- define "respawn.podTemplate" -}}
apiVersion: v1
kind: Pod
{{ toYaml .Values.sandboxes.podTemplate }}
{{- end -}}

{{/*
`helm upgrade --reuse-values` gives a release none of the values that the chart has gained since. So those are read
in a way that does not fail when they are missing.
*/}}
{{- define "respawn.scheme" -}}
{{ if (.Values.tls).existingSecret }}https{{ else }}http{{ end }}
{{- end -}}

{{/* This is empty if the release has no gateway. */}}
{{- define "respawn.hasGateway" -}}
{{- if and .Values.image (dig "enabled" true (.Values.gateway | default dict)) }}true{{ end -}}
{{- end -}}

{{- define "respawn.gatewayName" -}}
{{ include "respawn.name" . }}-gateway
{{- end -}}

{{/* This is what a sandbox on the default network may reach, and so may the gateway. */}}
{{- define "respawn.publicEgress" -}}
{{- $ipv4 := list "10.0.0.0/8" "172.16.0.0/12" "192.168.0.0/16" "100.64.0.0/10" "169.254.0.0/16" -}}
{{- $ipv6 := list "fc00::/7" "fe80::/10" -}}
{{- range .Values.networkPolicy.clusterRanges -}}
{{- if contains ":" . }}{{ $ipv6 = append $ipv6 . }}{{ else }}{{ $ipv4 = append $ipv4 . }}{{ end -}}
{{- end -}}
# The resolver may be a pod, a cache on the node or the cloud's own, so this names no address.
- ports:
    - {protocol: UDP, port: 53}
    - {protocol: TCP, port: 53}
# The private, shared and link-local ranges hold the cluster, its neighbours and the cloud's metadata service.
- to:
    - ipBlock: {cidr: 0.0.0.0/0, except: {{ toJson $ipv4 }}}
    - ipBlock: {cidr: "::/0", except: {{ toJson $ipv6 }}}
{{- with .Values.networkPolicy.extraEgress }}
{{ toYaml . }}
{{- end }}
{{- end -}}
