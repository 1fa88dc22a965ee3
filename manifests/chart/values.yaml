image:
  repository: rota
  # Defaults to the chart's appVersion.
  tag: ""
  # "sha256:...". Wins over the tag.
  digest: ""
  # Always would keep a rebooted node cordoned for as long as the registry is away.
  pullPolicy: IfNotPresent
  pullSecrets: []

logLevel: info

# A cap over all policies: a count, or a percentage such as "10%". Empty means no cap.
maxUnavailable: ""

# Lets the coordinator change and delete PodDisruptionBudgets and force-delete pods, where a policy asks for it.
allowReaping: false

# Confines each agent to its own node. Without these, any agent's token can write every Node and pod.
admissionPolicies: true

# Runs `rota cleanup` after `helm uninstall`.
cleanupOnUninstall: true

# Exec hooks, as file name: script. A policy names them with `exec`.
hooks: {}
# Or the name of a ConfigMap of your own that holds them.
hooksConfigMap: ""

agent:
  # Any of update-engine, sentinel, auto (chosen by the host's os-release) and none.
  # sentinel and auto mount the folder that holds the sentinel file, which by default is all of /run.
  sources: [update-engine]
  sentinelFile: /run/reboot-required
  # logind, or command.
  rebootMethod: logind
  # Runs inside the agent's container.
  rebootCommand: ""
  # Serves Zincati on the node's loopback, which puts the agent on the host's network.
  fleetLock:
    enabled: false
    port: 8080
  # Keeps the labels and annotations of flatcar-linux-update-operator.
  fluoCompat: false

  # A mixed fleet. Each pool is a DaemonSet for the nodes whose poolLabel has the pool's name as its value,
  # and overrides any agent setting. All other nodes run the plain agent. For example:
  #   pools:
  #     coreos: {sources: [none], fleetLock: {enabled: true}}
  #     ubuntu: {sources: [sentinel]}
  poolLabel: rota.dev/pool
  pools: {}

  # Health and metrics.
  port: 9746
  resources:
    requests: {cpu: 10m, memory: 80Mi}
    limits: {memory: 256Mi}
  priorityClassName: system-node-critical
  nodeSelector: {}
  tolerations:
    - operator: Exists
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

coordinator:
  replicas: 2
  # Health and metrics.
  port: 9747
  # No memory limit, because its caches grow with the cluster.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  # Do not tolerate every taint: an evicted coordinator would come back to the cordoned node.
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

gates:
  # Secrets in Rota's namespace that gates may read.
  secrets: []
  # What resource gates may get and list. For example:
  #   - {apiGroups: [ceph.rook.io], resources: [cephclusters]}
  resources: []

# Each URL is read from a Secret in Rota's namespace.
notifications:
  webhook: {secretName: "", key: url}
  slack: {secretName: "", key: url}
  # Names this cluster in them.
  clusterName: ""

# The first two need the Prometheus Operator's CRDs. Set the labels that your Prometheus or Grafana selects on.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s
    # The alerts and the dashboard need only the coordinator.
    agents: false
  alerts:
    enabled: false
    labels: {}
    # How long a node may wait for its reboot before RotaRebootPendingTooLong fires.
    pendingDays: 14
    # Where your team reads docs/metrics.md. Each alert links to its section.
    runbookUrl: docs/metrics.md
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
