{{/* Names are fixed: a cluster has one Rota, and the admission policies name its service accounts. */}}

{{- define "rota.labels" -}}
app.kubernetes.io/name: rota
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "rota.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "Set image.repository to where you have pushed Rota's image, such as registry.example.com/rota." $image.repository -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* The values under `spare`, as YAML. `helm upgrade --reuse-values` from a chart that lacked them gives none. */}}
{{- define "rota.spare" -}}
{{- merge (dict) (.Values.spare | default dict) (dict "namespace" "rota-spare" "image" "registry.k8s.io/pause:3.10") | toYaml }}
{{- end }}

{{/* What all of Rota's pods share. Takes the root context and a component's values. */}}
{{- define "rota.podSpec" -}}
{{- /* A Service named rota would otherwise set ROTA_* variables, which are flags. */ -}}
enableServiceLinks: false
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with .values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with .values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
The spec of a ResourceQuota. Outside kube-system, GKE creates no pod of a critical priority unless a quota names that
priority. This one sets no limit, so it changes nothing on other clusters.
*/}}
{{- define "rota.criticalPods" -}}
scopeSelector:
  matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
{{- end }}

{{- define "rota.notWindows" -}}
{key: kubernetes.io/os, operator: NotIn, values: [windows]}
{{- end }}

{{- define "rota.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{- define "rota.nonRoot" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{/* A node that has just booted is busy, so the probes are patient: a restart adds to its load and restarts the soak. */}}
{{- define "rota.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 5
  timeoutSeconds: 10
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 30
  timeoutSeconds: 20
  failureThreshold: 10
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end }}

{{/* Binds a role to the service account of the same name, or to `account`. */}}
{{- define "rota.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default .name }}
    namespace: {{ .root.Release.Namespace }}
{{- end }}
