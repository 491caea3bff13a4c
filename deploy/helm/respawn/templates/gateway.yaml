{{- if include "respawn.hasGateway" . }}
{{- $gateway := include "respawn.gatewayName" . | quote }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $gateway }}
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  # Workers set respawn.role on every pod that they make, so none of those can match.
  selector: {respawn.role: gateway, respawn.gateway: {{ $gateway }}}
  ports:
    - {name: proxy, port: 3128}
    - {name: probe, port: 3129}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $gateway }}
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {respawn.role: gateway, respawn.gateway: {{ $gateway }}}
  template:
    metadata:
      labels: {respawn.role: gateway, respawn.gateway: {{ $gateway }}}
      annotations:
        # Packing nodes more tightly is not worth the streams of every turn.
        karpenter.sh/do-not-disrupt: "true"
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      {{- include "respawn.gatewayPodSpec" . | nindent 6 }}
      # Otherwise each public name is first tried in every search domain of the cluster.
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      containers:
        - name: gateway
          {{- include "respawn.gatewayContainer" . | nindent 10 }}
          command: [respawn-guest, gateway]
          args: [--control, /run/respawn/gateway.sock, --network, tcp, --listen, ":3128", --probe, ":3129"]
          {{- with (((.Values.gateway).resources).limits).memory }}
          env:
            - {name: GOMEMLIMIT, value: {{ include "respawn.goMemoryLimit" . | quote }}}
          {{- end }}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: probe, containerPort: 3129}
          readinessProbe:
            tcpSocket: {port: probe}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          {{- with (.Values.gateway).resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - {name: run, mountPath: /run/respawn}
      volumes:
        - {name: run, emptyDir: {medium: Memory}}
---
# The canary is behind the gateway as a sandbox is, but runs the workers' image. Workers ask it what it can reach, to
# learn whether the cluster enforces policies.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "respawn.name" . }}-canary
  namespace: {{ include "respawn.sandboxNamespace" . | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {respawn.role: canary, respawn.gateway: {{ $gateway }}}
  template:
    metadata:
      labels: {respawn.role: canary, respawn.gateway: {{ $gateway }}, respawn.network: gateway}
    spec:
      {{- include "respawn.gatewayPodSpec" . | nindent 6 }}
      containers:
        - name: canary
          {{- include "respawn.gatewayContainer" . | nindent 10 }}
          command: [/bin/sh, -c, "trap exit TERM; while :; do sleep 86400 & wait; done"]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: "1", memory: 128Mi}
{{- end }}
