# The site's address is https://HOST. Required.
host: ""

# A Secret of your own with these keys. Required. The site gets all of its keys as variables.
#   BOUNDWATCH_DATABASE_URL, BOUNDWATCH_BROKER_URL, BOUNDWATCH_SECRET_KEY, BOUNDWATCH_ENCRYPTION_KEY,
#   and, for the workers of this chart, BOUNDWATCH_WORKER_TOKEN. BOUNDWATCH_SITE_BROKER_URL is optional.
secret: ""

images:
  # Where you pushed the images of deploy/images. Required.
  registry: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# The web pods. The background pods take its env and storage too.
site:
  replicas: 2
  # How many proxies stand in front of it, the ingress among them.
  proxies: 1
  env: {}
  # For each pod's git mirrors.
  storage: 50Gi
  storageClass: ""
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 8Gi}

background:
  replicas: 2
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 8Gi}

ingress:
  enabled: true
  className: ""
  # Default: RELEASE-tls.
  tlsSecret: ""
  # Reports can be large, and a job's source slow to prepare. Other controllers have settings of their own.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 300m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"

# Pools of workers, by name. Each pod holds one GPU. Set a pool to null to drop it.
workers:
  cuda: {}

# What a pool does not set itself.
workerDefaults:
  replicas: 1
  # cuda or rocm: its image, and the GPU that it asks for.
  platform: cuda
  gpu: true
  queues: [default]
  # Without it, builds can read the workers' token, and those of forks are refused.
  sandbox: true
  disk: 100Gi
  env: {}
  resources:
    requests: {cpu: "4", memory: 16Gi}
    limits: {memory: 16Gi}
  nodeSelector: {}
  tolerations: []
  runtimeClassName: ""
