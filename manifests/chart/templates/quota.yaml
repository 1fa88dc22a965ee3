apiVersion: v1
kind: ResourceQuota
metadata:
  name: rota-critical-pods
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "quota" | nindent 4 }}
spec: {{- include "rota.criticalPods" . | nindent 2 }}
