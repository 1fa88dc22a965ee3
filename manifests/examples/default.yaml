# The policy to start from: every node, one at a time, at any hour. The defaults are the safe choice.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: default
spec: {}
