# 1,000 nodes: one canary, then 50 at a time, or 100 at weekends, zone by zone, while no critical alert fires.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: fleet
spec:
  # Above a policy named default, and below those for special pools.
  priority: 1
  maxUnavailable: 5%
  topologyKey: topology.kubernetes.io/zone
  # Among this many machines some fail to boot for reasons of their own. A stalled turn still holds its zone.
  maxStalled: 2
  windows:
    - {days: [Mon-Fri], start: "20:00", duration: 4h}
    - {days: [Sat], start: "00:00", duration: 48h, maxUnavailable: 10%}
  gates:
    - name: alerts
      prometheus:
        url: http://prometheus.monitoring:9090
        noAlerts: {severity: critical}
