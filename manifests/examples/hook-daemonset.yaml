# A platform team's hook. Its pod exists only while a node is in the phase that it selects, and answers on that Node.
# Applying this replaces a policy named default. If you have one, copy `hooks` into it instead.
apiVersion: rota.dev/v1
kind: RebootPolicy
metadata:
  name: default
spec:
  hooks:
    afterReboot:
      - {annotation: example.com/node-checked, timeout: 10m}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-check
  namespace: rota-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-check
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-check
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-check}
subjects:
  - {kind: ServiceAccount, name: node-check, namespace: rota-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-check
  namespace: rota-system
spec:
  selector:
    matchLabels: {app: node-check}
  template:
    metadata:
      labels: {app: node-check}
    spec:
      nodeSelector:
        rota.dev/phase: AfterReboot
      tolerations:
        - operator: Exists
      serviceAccountName: node-check
      containers:
        - name: check
          image: alpine/kubectl:1.34.1 # Any image with sh and kubectl.
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          command:
            - sh
            - -c
            - |
              # Your check goes here.
              check() { echo "Checking $NODE"; }

              answer() { kubectl annotate node "$NODE" --overwrite "example.com/node-checked=$1"; }

              trap exit TERM
              # After the reboot a failure only stalls the turn, so it is worth trying again.
              until check && answer true; do
                answer "failed: see the logs of its node-check pod"
                sleep 10
              done
              # Rota takes the label off, and that removes this pod.
              while sleep 1; do :; done
