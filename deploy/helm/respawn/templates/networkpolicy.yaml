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
  egress:
    # The resolver may be a pod, a cache on the node or the cloud's own, so this names no address.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    # The private, shared and link-local ranges hold the cluster, its neighbours and the cloud's metadata service.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16]
        - ipBlock:
            cidr: "::/0"
            except: ["fc00::/7", "fe80::/10"]
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
