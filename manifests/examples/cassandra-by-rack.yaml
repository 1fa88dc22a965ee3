# With one replica of each row in each rack, nodes of one rack can be down together and a quorum remains.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: cassandra
spec:
  nodeSelector:
    matchLabels: {pool: cassandra}
  priority: 10
  # The label that your racks follow.
  topologyKey: topology.kubernetes.io/zone
  # The pods' PodDisruptionBudget must allow as many, or it sets the pace.
  maxUnavailable: 2
  drain:
    timeout: 30m
  soak:
    # A member is Ready before its peers have replayed their hints to it.
    minDuration: 15m
    timeout: 1h
