# A cache that is Ready long before it is warm. A node that ran it keeps its slot until all has been healthy for 20m.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
      annotations:
        rota.dev/min-soak: 20m
    spec:
      containers:
        - name: cache
          image: memcached:1.6
