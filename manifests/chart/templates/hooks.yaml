{{- with .Values.hooks }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-hooks
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
