{{- if .Values.allowReaping }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-reaping
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
rules:
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-reaping
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "ClusterRole" "name" "rota-reaping" "account" "rota-coordinator") }}
{{- end }}
