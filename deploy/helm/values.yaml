# See docs/deploying.md.

# Built from deploy/Dockerfile, as in registry.example.com/driftline:2027-01. Give each build a tag
# of its own: with a tag that moves, a restarted worker could be newer than the others.
image: ""
imagePullSecrets: []

# The --config file of every pod. It needs bootstrap and worker.input; name defaults to the release.
options:
  log-format: json
  serve:
    token-file: token

# A Secret of yours. Its keys lie beside the --config file, so an option names one as a plain file.
secret: driftline

worker:
  replicas: 2 # up to one for each partition of the input
  resources:
    requests: { cpu: 1, memory: 512Mi, ephemeral-storage: 2Gi } # disk: twice --label-buffer-mb
    limits: { memory: 1Gi }

serve:
  enabled: true
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 1Gi }

console:
  enabled: true
  # The Secret's key with the password of the account "admin". Empty makes no account.
  adminPasswordFile: admin-password
  storage: 10Gi # twice --index-mb
  storageClassName: ""
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 1Gi }

# Both need the Prometheus Operator. Other set-ups can go by the pods' prometheus.io annotations.
prometheus:
  podMonitor: false
  rules: false # they cover every pipeline, so turn them on in one release
  labels: {} # what your Prometheus selects both by

# For every pod.
serviceAccountName: "" # for a cloud role, as with MSK
env: []
nodeSelector: {}
tolerations: []
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
