# A node that runs this pod reboots only when this window and one of its policy's are both open.
# For every pod of a namespace:  kubectl annotate namespace shop rota.dev/window="Sat,Sun 02:00 4h Europe/Berlin"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        rota.dev/window: Sat,Sun 02:00 4h Europe/Berlin
    spec:
      containers:
        - name: checkout
          image: nginx:1.29
