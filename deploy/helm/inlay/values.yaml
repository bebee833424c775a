# inlay's configuration: a map, or a file's text as in `--set-file config=mine.yaml`.
# Without one, files/example.yaml stands in. A change rolls the pods.
config:

# No image is published: build deploy/Dockerfile and push it to a registry of yours.
image:
  repository: inlay
  tag: ""                 # the chart's appVersion if empty
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More workers than the input has partitions would stand idle.
replicas: 2

# Names of existing Secrets. Each key becomes the file /secrets/<name>/<key>, for a setting such as
# elasticsearch.password_file or schema_registry.password_file.
secrets: []
# A container's `env` and `envFrom`, such as INLAY__KAFKA__PROPERTIES__SASL_PASSWORD from a Secret.
env: []
envFrom: []

# These replace `http.listen`. On a cluster with only IPv6, the host is "[::]".
http:
  host: 0.0.0.0
  port: 9464

# Enough for the default limits, with no cache or preload; see Sizing in docs/caching.md.
# Add each cache's max_size, and twice each preload's.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 256Mi}

# A worker takes at most 25 s to stop.
terminationGracePeriodSeconds: 30
# How long a Deployment's rollout waits for a new pod, and so for its preloads, before it reports failure.
progressDeadlineSeconds: 1800

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The scheduler prefers to spread the pods over each of these.
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
serviceAccountName: ""
podLabels: {}
podAnnotations: {}

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# Scales on consumer lag, in place of `replicas`. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  lagPerWorker: 50000
  authenticationRef: {}   # an existing TriggerAuthentication, as in {name: kafka}
  metadata: {}            # more settings for KEDA's Kafka scaler

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
