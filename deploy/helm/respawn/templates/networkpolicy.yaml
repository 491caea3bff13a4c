{{- if .Values.networkPolicy.enabled }}
# This denies all traffic to and from sandboxes, which is all that `network: none` needs. Workers reach a sandbox
# through the API server's exec, to which policies do not apply.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "respawn.name" . }}-deny-all
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - {key: respawn.network, operator: Exists}
  policyTypes: [Ingress, Egress]
---
# Policies add up, so this opens the way out for sandboxes on the default network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "respawn.name" . }}-default-network
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {respawn.network: default}
  policyTypes: [Egress]
  egress: {{- include "respawn.publicEgress" . | nindent 4 }}
{{- if include "respawn.hasGateway" . }}
{{- $gateway := include "respawn.gatewayName" . | quote }}
---
# A pod behind the gateway reaches its proxy, and nothing else: not even DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "respawn.name" . }}-behind-gateway
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {respawn.network: gateway, respawn.gateway: {{ $gateway }}}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {respawn.role: gateway, respawn.gateway: {{ $gateway }}}
      ports: [{port: 3128}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $gateway }}
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {respawn.role: gateway, respawn.gateway: {{ $gateway }}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {respawn.network: gateway, respawn.gateway: {{ $gateway }}}
      # The probe port must be open at this end. A pod that cannot reach it is then held back by its own policy.
      ports: [{port: 3128}, {port: 3129}]
  egress: {{- include "respawn.publicEgress" . | nindent 4 }}
    {{- with (.Values.gateway).extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
