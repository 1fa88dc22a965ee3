image:
  # Where you have pushed the image, such as registry.example.com/rota. It must be set.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # "sha256:...". Wins over the tag.
  digest: ""
  # Always would keep a rebooted node cordoned for as long as the registry is away.
  pullPolicy: IfNotPresent
  # Secrets in Rota's namespace.
  pullSecrets: []

# The least level to log.
logLevel: info

# A cap over all policies: a count, or a percentage such as "10%". Empty means no cap.
maxUnavailable: ""

# Lets the coordinator change and delete PodDisruptionBudgets and force-delete pods, where a policy asks for it.
allowReaping: false

# Confines each agent to its own node, and refuses a policy with an unknown field.
# Without these, any agent's token can write every Node and pod.
admissionPolicies: true

# Runs `rota cleanup` after `helm uninstall`.
cleanupOnUninstall: true

# Exec hooks, as file name: script. A policy names them with `exec`.
hooks: {}
# Or the name of a ConfigMap of your own that holds them.
hooksConfigMap: ""

agent:
  # What tells of a needed reboot. auto chooses between update-engine and sentinel by the host's os-release.
  # sentinel and auto mount the folder that holds the sentinel file, which by default is all of /run.
  sources: [update-engine]
  # A reboot is needed while it exists.
  sentinelFile: /run/reboot-required
  # How to reboot. With command, set rebootCommand.
  rebootMethod: logind
  # Runs inside the agent's container.
  rebootCommand: ""
  # Serves Zincati on the node's loopback, which puts the agent on the host's network.
  fleetLock:
    enabled: false
    port: 8080
  # Keeps the labels and annotations of flatcar-linux-update-operator.
  fluoCompat: false

  # The Node label whose value names a node's pool.
  poolLabel: rota.dev/pool
  # A mixed fleet. Each pool is a DaemonSet for its nodes,
  # and overrides any agent setting. All other nodes run the plain agent. For example:
  #   pools:
  #     coreos: {sources: [none], fleetLock: {enabled: true}}
  #     ubuntu: {sources: [sentinel]}
  pools: {}

  # Serves /healthz, /readyz and /metrics.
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
  # One leads. The others follow the cluster, so that they can take over at once.
  replicas: 2
  # Serves /healthz, /readyz and /metrics.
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

spare:
  # For the placeholder pods that ask an autoscaler for room. The chart creates it, and deletes it with all that is in it.
  namespace: rota-spare
  # Any copy of Kubernetes' pause image.
  image: registry.k8s.io/pause:3.10
  # Secrets in that namespace.
  pullSecrets: []

gates:
  # Secrets in Rota's namespace that gates may read.
  secrets: []
  # What resource gates may get and list. For example:
  #   - {apiGroups: [ceph.rook.io], resources: [cephclusters]}
  resources: []

notifications:
  # The Secret, in Rota's namespace, with a URL to post JSON to.
  webhook: {secretName: "", key: url}
  # The same for a Slack-compatible webhook.
  slack: {secretName: "", key: url}
  # Names this cluster in them.
  clusterName: ""

monitoring:
  podMonitor:
    # Needs the Prometheus Operator's CRDs.
    enabled: false
    # Those that your Prometheus selects on.
    labels: {}
    # Between scrapes.
    interval: 30s
    # Also scrapes the agents. The alerts and the dashboard need only the coordinator.
    agents: false
  alerts:
    # Needs the Prometheus Operator's CRDs.
    enabled: false
    # Those that your Prometheus selects on.
    labels: {}
    # How long a node may wait for its reboot before RotaRebootPendingTooLong fires.
    pendingDays: 14
    # The URL at which your team reads docs/metrics.md. Each alert then links to its section.
    runbookUrl: ""
  dashboard:
    # A ConfigMap for Grafana.
    enabled: false
    # Those that your Grafana selects on.
    labels: {grafana_dashboard: "1"}
