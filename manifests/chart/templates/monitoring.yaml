{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rota
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "rota.labels" "monitoring" | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [coordinator{{ if .agents }}, agent{{ end }}]}
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
      relabelings:
        # Only for agents: on the leader's series it would change with each new leader.
        - sourceLabels: [__meta_kubernetes_pod_container_name, __meta_kubernetes_pod_node_name]
          regex: agent;(.*)
          targetLabel: node
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rota
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "rota.labels" "monitoring" | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- $spec := $.Files.Get "monitoring/alerts.yaml" | replace "14 * 86400" (print .pendingDays " * 86400") | fromYaml }}
{{- /* Anything but a whole URL would be a dead link in a page or a chat. */}}
{{- $url := .runbookUrl | default "" }}
{{- if contains "://" $url }}
{{- range $spec.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (print $url "#" (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-dashboard
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "rota.labels" "monitoring" | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  rota.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
