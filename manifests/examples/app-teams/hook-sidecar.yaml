# A pod that is asked before its node is cordoned, and again after it is uncordoned.
# The downward API delivers the question, and the sidecar answers on its own pod. Any namespace will do.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: queue
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: queue-hooks
rules:
  # A Deployment's pods have no fixed names, so for one leave resourceNames out.
  - {apiGroups: [""], resources: [pods], resourceNames: [queue-0], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: queue-hooks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: queue-hooks}
subjects:
  - {kind: ServiceAccount, name: queue}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
spec:
  serviceName: queue
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels: {app: queue}
      annotations:
        rota.dev/before-reboot-hooks: example.com/queue-ready
        # Asked only of pods that are on the node after its reboot, as one with a local disk is.
        rota.dev/after-uncordon-hooks: example.com/queue-ready
    spec:
      serviceAccountName: queue
      containers:
        - name: queue
          image: rabbitmq:4
        - name: hooks
          image: alpine/kubectl:1.34.1 # Any image with sh and kubectl.
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          volumeMounts:
            - {name: rota, mountPath: /etc/rota}
          command:
            - sh
            - -c
            - |
              # Your work goes in these three. The files lag behind the pod, so each must be safe to run again.
              before_reboot() { echo "Handing over the queues"; }
              after_uncordon() { echo "Taking the queues back"; }
              on_abort() { echo "No reboot after all"; }

              answer() {
                [ -s /etc/rota/answer ] && return
                if "$1"; then result=true; else result="failed: $1 exited with $?"; fi
                kubectl annotate pod "$POD" --namespace "$NAMESPACE" --overwrite "example.com/queue-ready=$result"
              }

              trap exit TERM
              while sleep 1; do
                phase=$(cat /etc/rota/phase)
                case $phase in
                  BeforeReboot) answer before_reboot; prepared=yes ;;
                  AfterUncordon) answer after_uncordon; prepared= ;;
                  # An abort may be over before the file has shown it.
                  Aborting | "") [ "$prepared" ] && on_abort; prepared= ;;
                esac
              done
      volumes:
        - name: rota
          downwardAPI:
            items:
              - {path: phase, fieldRef: {fieldPath: "metadata.annotations['rota.dev/phase']"}}
              - {path: answer, fieldRef: {fieldPath: "metadata.annotations['example.com/queue-ready']"}}
