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
# The role alone allows any change to any Node. This confines it to the hook's answer, on the node that the pod runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-check
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: is-the-hook
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:node-check'
  variables:
    - {name: answer, expression: "'example.com/node-checked'"}
    - {name: metadata, expression: "[dyn(object).metadata, dyn(oldObject).metadata]"}
    - {name: annotations, expression: "variables.metadata.map(m, m.?annotations.orValue({}))"}
  validations:
    - expression: request.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: The hook may answer only on its own node.
    - expression: >-
        object.spec == oldObject.spec
        && variables.metadata.all(m, m.all(k, k in ['annotations', 'managedFields', 'resourceVersion']
        || variables.metadata[0][?k] == variables.metadata[1][?k]))
        && variables.annotations.all(a, a.all(k, k == variables.answer
        || variables.annotations[0][?k] == variables.annotations[1][?k]))
      message: The hook may change nothing but its answer.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-check
spec:
  policyName: node-check
  validationActions: [Deny]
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
