{{- if not .Values.policyOnly }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "respawn.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "respawn.name" . }}
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, list, delete]
  # Events say why a pod or a claim does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # Leases are the locks that the replicas share.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, list, update, delete]
  # A sandbox has no DNS, and is given the gateway's cluster IP. With no gateway, this lets a worker see that.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ include "respawn.gatewayName" . | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "respawn.name" . }}
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "respawn.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "respawn.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
