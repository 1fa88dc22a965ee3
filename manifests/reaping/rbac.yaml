# Generated from manifests/chart by `npm run generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-reaping
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
rules:
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-reaping
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-reaping
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
