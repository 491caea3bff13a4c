# Required: the workers' image with its tag, built from the Dockerfile at the top of the repository.
image: ""
imagePullPolicy: IfNotPresent
# These are for the workers' image. The gateway runs that too, so the sandboxes' namespace needs them as well.
# Give those of the sandboxes' images in sandboxes.podTemplate.
imagePullSecrets: []

# Required: an s3:// or gs:// URL, such as s3://respawn?region=eu-west-1.
bucket: ""

temporal:
  # Required: the frontend's host and port.
  address: ""
  namespace: default
  # The URL of Temporal's UI, for links to workflows.
  ui: ""

# Required: the name of a Secret in the release's namespace. Each of its keys becomes a variable of the workers.
# It must have RESPAWN_TOKEN, and may have TEMPORAL_API_KEY, the bucket's credentials, ANTHROPIC_API_KEY and
# RESPAWN_SECRET_NAME. Workers read it when they start, so restart them after a change.
# An API key turns on TLS to Temporal; where that has none, set TEMPORAL_TLS to false in extraEnv.
existingSecret: ""

# The name of this pool of workers in `respawn hosts`. The default is the release's full name. Sandboxes are
# recorded under it, so it must never change.
host: ""
# How long a sandbox's node may be unreachable before the sandbox resumes elsewhere, from its last checkpoint.
hostTimeout: 10m
# The most sandboxes of the pool that may have processes at once. With 0 there is no limit.
maxRunning: 0
# Either text or json.
logFormat: json
# This puts every new sandbox behind the gateway, an admin's too, and starts none without it.
requireGateway: false

tls:
  # The name of a Secret of the type kubernetes.io/tls, in the release's namespace. With it the API serves HTTPS alone.
  # The certificate must name the Service, as in respawn.NAMESPACE.svc, besides any name that clients use.
  existingSecret: ""

sandboxes:
  # An existing namespace for the sandboxes' pods and claims. The default is the release's, but prefer another:
  # whoever may create pods in a namespace, as the workers may, can mount every Secret in it.
  namespace: ""
  # The image of a sandbox whose spec names none.
  defaultImage: ""
  # The class of the sandboxes' claims. The default is the cluster's.
  storageClass: ""
  # How long a pod may wait for a node.
  startTimeout: 10m
  # The metadata and spec that each sandbox's pod starts from. A container named sandbox is merged into respawn's.
  #   podTemplate:
  #     spec:
  #       runtimeClassName: gvisor
  #       nodeSelector: {pool: sandboxes}
  podTemplate: {}

# The gateway keeps keys out of sandboxes, and holds them to their allowlists. It and its canary are two pods in the
# sandboxes' namespace. It gets an upstream proxy and more roots from the workers: see extraEnv.
gateway:
  enabled: true
  # More egress rules for the gateway alone, such as one for an upstream proxy. See networkPolicy.extraEgress.
  extraEgress: []
  resources:
    requests:
      cpu: 100m
      memory: 64Mi
    limits:
      memory: 1Gi
  # The default for each is the workers'.
  nodeSelector: {}
  tolerations: []

networkPolicy:
  # Sandboxes take no connections, and reach only DNS and public addresses. The cluster's network plugin must
  # enforce policies for this to have any effect.
  enabled: true
  # More egress rules for the gateway and for sandboxes on the default network, such as one for a private Git server.
  #   extraEgress:
  #     - to: [{ipBlock: {cidr: 10.1.2.3/32}}]
  #       ports: [{port: 443}]
  extraEgress: []
  # Those ranges of the cluster's pods, Services, nodes and API that are not private, such as [34.118.224.0/20].
  # Otherwise they count as the internet.
  clusterRanges: []

# This leaves out the workers, for one outside the cluster. It gives the policies, and the gateway if image is set:
#   helm template respawn deploy/helm/respawn --namespace NAMESPACE --set policyOnly=true,image=IMAGE | kubectl apply -f -
policyOnly: false

# The rest is about the workers' own pods.
replicas: 2
service:
  type: ClusterIP
  port: 7280
  annotations: {}
serviceAccount:
  # A cloud's workload identity goes here, to reach the bucket without keys.
  annotations: {}
resources:
  requests:
    cpu: 100m
    memory: 256Mi
nodeSelector: {}
tolerations: []
podAnnotations: {}
# Every flag of `respawn worker` has a variable, as --checkpoint-every has RESPAWN_CHECKPOINT_EVERY.
# HTTPS_PROXY, HTTP_PROXY, NO_PROXY and SSL_CERT_FILE here hold for the gateway too.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
