# inlay's configuration: a map, or a file's text as in `--set-file config=mine.yaml`.
# Without one, the workers get files/example.yaml. A change restarts the pods.
config:
# What several jobs have in common, such as their connections, in the same forms. `config` overrides it.
sharedConfig:
# Lets the workers create their missing output topics, as `inlay run --create-topics` does.
createTopics: false
# In place of `config`: a ConfigMap of yours with the key config.yaml. The chart cannot read it, so a change
# restarts no pods, and you have to set `workload` and `keda.metadata` yourself.
existingConfigMap: ""
# The files that inlay's `schema` section names. Each key is a path relative to the configuration, and each value is
# the file's contents, as in `--set-file 'schemaFiles.flow\.proto=flow.proto'`. A change restarts the pods.
schemaFiles: {}
# Deployment or StatefulSet. If empty, it is a StatefulSet with `kafka.delivery: exactly_once`, and otherwise a Deployment.
workload: ""

# Runs `inlay check` with the new image and configuration before each `helm upgrade`. An error stops the upgrade.
checkBeforeUpgrade:
  enabled: false
  activeDeadlineSeconds: 300

# Runs `inlay refresh` with the workers' configuration and secrets, never twice at once; see docs/guides/tables.md.
refresh:
  schedule: ""            # a cron schedule, such as "0 3 * * *"; no refresh if empty
  timeZone: ""            # such as Europe/Berlin; the Kubernetes cluster's if empty
  suspend: false
  backoffLimit: 3         # how often a failed run is retried
  activeDeadlineSeconds:  # a run that takes longer is stopped; no limit if empty
  resources: {}           # the workers' if empty
  spillVolume: {}         # where it sorts the Kafka keys, as in {ephemeral: {…}}; an emptyDir if empty

# The chart refuses to render these mistakes. Set an entry to false to go ahead anyway.
refuse:
  plainSecrets: true      # a password, key or token written in `config`, which becomes a ConfigMap
  tooLittleMemory: true   # a memory limit that the caches, the preloaded indices and limits.in_flight would fill

nameOverride: ""          # in place of `inlay`, in the objects' names and in their label
fullnameOverride: ""      # the objects' whole name
commonLabels: {}          # on every object and pod
commonAnnotations: {}

# No image is published: build deploy/Dockerfile and push it to a registry of yours.
image:
  repository: inlay
  tag: ""                 # the chart's appVersion if empty
  digest: ""              # as in sha256:…, in place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Workers beyond the number of input partitions are idle.
replicas: 2

# Names of existing Secrets. Each key becomes the file /secrets/<name>/<key>, for a setting such as
# elasticsearch.password_file or schema_registry.password_file.
secrets: []
# A container's `env` and `envFrom`, such as INLAY__KAFKA__PROPERTIES__SASL_PASSWORD from a Secret.
env: []
envFrom: []

extraVolumes: []
extraVolumeMounts: []
initContainers: []
# Whole manifests, as maps or as text. They are rendered as templates.
extraObjects: []

# These replace `http.listen`. On an IPv6-only network, set the host to "[::]".
http:
  host: 0.0.0.0
  port: 9464

# Enough for the default limits, with no cache or preload; see Sizing in docs/caching.md.
# Add the max_size of each cache and each preload. Count a preload without `follow` twice.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 256Mi}

# A worker takes at most 25 s to stop.
terminationGracePeriodSeconds: 30
# How long a Deployment's rollout waits for a new pod, and so for its preloads, before it reports failure.
progressDeadlineSeconds: 1800
minReadySeconds: 0
revisionHistoryLimit: 10
# For a Deployment. By default an old worker stays until a new one is ready.
strategy:
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
# For a StatefulSet.
updateStrategy: {}

# /healthz passes while a worker preloads or waits out an outage, so a slow start needs no startup probe.
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The scheduler prefers to spread the pods over each of these.
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# An existing ServiceAccount, or the name of the one to create. Its token is not mounted.
serviceAccountName: ""
serviceAccount:
  create: false
  annotations: {}         # on EKS, eks.amazonaws.com/role-arn gives the workers a role; see docs/guides/aws.md

networkPolicy:
  enabled: false
  from: []                # the peers that may reach the metrics and the status page; none if empty
  egress: []              # rules for Kafka, the search cluster, the registry and AWS's STS; DNS is added; no limits if empty

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# Scales on consumer lag, in place of `replicas`. Lag that an outage causes adds no workers. Needs KEDA 2.9 or later.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  lagPerWorker: 50000
  authenticationRef: {}   # a TriggerAuthentication of yours, as in {name: kafka}; if empty, the chart makes one
  metadata: {}            # settings for KEDA's Kafka scaler, which override those that the chart derives

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
