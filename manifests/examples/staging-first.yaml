# A version reaches production once every staging node has run it for a day.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: staging
spec:
  nodeSelector:
    matchLabels: {env: staging}
  priority: 10
  maxUnavailable: 50%
---
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: production
spec:
  nodeSelector:
    matchLabels: {env: production}
  priority: 10
  after: {policy: staging, delay: 24h}
