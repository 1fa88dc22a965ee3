# Stateless nodes, a tenth at a time, on the nights before Monday to Friday. No boot gets much older than 30 days.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: web
spec:
  nodeSelector:
    matchLabels: {pool: web}
  priority: 10
  maxUnavailable: 10%
  maxUptime: 30d
  windows:
    - {days: [Sun-Thu], start: "23:00", duration: 5h, timeZone: Europe/Berlin}
  freezes:
    - {firstDay: "2026-12-20", lastDay: "2027-01-04", timeZone: Europe/Berlin}
  drain:
    excludeFromLoadBalancers: true
