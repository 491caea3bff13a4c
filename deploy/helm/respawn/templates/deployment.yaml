{{- if not .Values.policyOnly }}
{{- $image := required "set image to the workers' image, built from respawn's Dockerfile" .Values.image }}
{{- $bucket := required "set bucket to an s3:// or gs:// URL" .Values.bucket }}
{{- $temporal := required "set temporal.address to the host and port of Temporal" .Values.temporal.address }}
{{- $secret := required "set existingSecret to the name of a Secret that has RESPAWN_TOKEN" .Values.existingSecret }}
{{- if and .Values.requireGateway (not (include "respawn.hasGateway" .)) }}
{{- fail "requireGateway needs gateway.enabled, or no sandbox could start" }}
{{- end }}
{{- $tlsSecret := (.Values.tls).existingSecret }}
{{- $scheme := include "respawn.scheme" . | upper }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "respawn.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "respawn.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "respawn.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "respawn.labels" . | nindent 8 }}
      annotations:
        # A worker reads the pod template only when it starts, so a change must replace the workers.
        checksum/pod-template: {{ include "respawn.podTemplate" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "respawn.name" . }}
      # A Service named respawn or temporal would otherwise add variables that look like settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "respawn.selector" . | nindent 14 }}
          # The pods that an upgrade is about to remove must not count.
          matchLabelKeys: [pod-template-hash]
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: worker
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [worker]
          envFrom:
            - secretRef: {name: {{ $secret | quote }}}
          env:
            # The key is named so that a Secret without it keeps the pod from starting, with the reason.
            - name: RESPAWN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ $secret | quote }}, key: RESPAWN_TOKEN}
            - {name: TEMPORAL_ADDRESS, value: {{ $temporal | quote }}}
            - {name: TEMPORAL_NAMESPACE, value: {{ .Values.temporal.namespace | quote }}}
            - {name: RESPAWN_TEMPORAL_UI, value: {{ .Values.temporal.ui | quote }}}
            - {name: RESPAWN_BUCKET, value: {{ $bucket | quote }}}
            - {name: RESPAWN_HOME, value: /var/lib/respawn}
            - {name: RESPAWN_LISTEN, value: ":7280"}
            - {name: RESPAWN_ADVERTISE, value: {{ include "respawn.url" . | quote }}}
            - {name: RESPAWN_HOST, value: {{ .Values.host | default (include "respawn.name" .) | quote }}}
            - {name: RESPAWN_HOST_TIMEOUT, value: {{ .Values.hostTimeout | quote }}}
            - {name: RESPAWN_MAX_RUNNING, value: {{ .Values.maxRunning | int | quote }}}
            - {name: RESPAWN_LOG_FORMAT, value: {{ .Values.logFormat | quote }}}
            - {name: RESPAWN_RUNTIME, value: kubernetes}
            - {name: RESPAWN_KUBE_NAMESPACE, value: {{ include "respawn.sandboxNamespace" . | quote }}}
            - {name: RESPAWN_KUBE_GATEWAY, value: {{ include "respawn.gatewayName" . | quote }}}
            - {name: RESPAWN_DEFAULT_IMAGE, value: {{ .Values.sandboxes.defaultImage | quote }}}
            - {name: RESPAWN_STORAGE_CLASS, value: {{ .Values.sandboxes.storageClass | quote }}}
            - {name: RESPAWN_START_TIMEOUT, value: {{ .Values.sandboxes.startTimeout | quote }}}
            {{- if .Values.sandboxes.podTemplate }}
            - {name: RESPAWN_POD_TEMPLATE, value: /etc/respawn/pod-template/pod.yaml}
            {{- end }}
            {{- if .Values.requireGateway }}
            - {name: RESPAWN_REQUIRE_GATEWAY, value: "true"}
            {{- end }}
            {{- if $tlsSecret }}
            - {name: RESPAWN_TLS_CERT, value: /etc/respawn/tls/tls.crt}
            - {name: RESPAWN_TLS_KEY, value: /etc/respawn/tls/tls.key}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 7280}
          # The probes do not ask /health. That fails while Temporal or the bucket is down, when clients still need
          # a worker to tell them so.
          startupProbe:
            httpGet: {path: /live, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /live, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /live, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The worker serves on until every node has taken it out of the Service.
            preStop:
              sleep: {seconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/respawn}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.sandboxes.podTemplate }}
            - {name: pod-template, mountPath: /etc/respawn/pod-template}
            {{- end }}
            {{- if $tlsSecret }}
            - {name: api-tls, mountPath: /etc/respawn/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if .Values.sandboxes.podTemplate }}
        - name: pod-template
          configMap: {name: {{ include "respawn.name" . }}-pod-template}
        {{- end }}
        {{- if $tlsSecret }}
        - name: api-tls
          secret: {secretName: {{ $tlsSecret | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
