{{/*
These are shared by the gateway and its canary. Nothing in them changes with the chart's version or the workers'
settings, since a gateway that is replaced cuts every sandbox's connections.
*/}}
{{- define "respawn.gatewayPodSpec" -}}
{{- $values := .Values.gateway | default dict -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 5
securityContext:
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
tolerations:
  # By default, a pod is replaced only five minutes after its node is found to be dead.
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
  {{- with $values.tolerations | default .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $values.nodeSelector | default .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Workers give a sandbox's guard the canary's image and securityContext, so the user is named here. */}}
{{- define "respawn.gatewayContainer" -}}
image: {{ .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/*
This is 80% of a quantity such as 1Gi, in bytes, or "off" for a rarer unit. The rest is for the workers' streams, which
are processes too.
*/}}
{{- define "respawn.goMemoryLimit" -}}
{{- $unit := regexFind "[kKMGT]i?$" (toString .) -}}
{{- $sizes := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 0x400 "Mi" 0x100000 "Gi" 0x40000000 "Ti" 0x10000000000 -}}
{{- mulf (trimSuffix $unit (toString .)) (get $sizes $unit) 0.8 | int64 | default "off" -}}
{{- end -}}
