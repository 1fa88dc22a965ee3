# While this Job's pod is Pending or Running, its node is not drained. For the pod's first drain.waitForJobs, a turn may
# cordon the node and wait. After that, the node does not start a turn, and other nodes go ahead.
apiVersion: batch/v1
kind: Job
metadata:
  name: backup
spec:
  template:
    metadata:
      labels: {app: backup}
      annotations:
        rota.dev/hold: the nightly backup is running
    spec:
      restartPolicy: Never
      containers:
        - name: backup
          image: busybox:1.37
          command: [sleep, "600"]
