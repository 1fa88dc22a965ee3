{{- /* Rota's own namespace is privileged, so the pods that the coordinator makes live in another. */ -}}
{{- $spare := include "rota.spare" . | fromYaml -}}
{{- if eq $spare.namespace .Release.Namespace }}
{{- fail "spare.namespace is Rota's own namespace, where a pod may be root on its node. Name one that does not exist yet." }}
{{- end -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $spare.namespace | quote }}
  labels: {{- include "rota.labels" "placeholder" | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: rota-spare
  labels: {{- include "rota.labels" "placeholder" | nindent 4 }}
# The lowest for which cluster-autoscaler adds a node.
value: -10
preemptionPolicy: Never
description: Rota's placeholders, which ask an autoscaler for room before a drain.
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rota-spare
  namespace: {{ $spare.namespace | quote }}
  labels: {{- include "rota.labels" "placeholder" | nindent 4 }}
spec:
  hard: {pods: "128"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-spare
  namespace: {{ $spare.namespace | quote }}
  labels: {{- include "rota.labels" "placeholder" | nindent 4 }}
automountServiceAccountToken: false
{{- with $spare.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-spare
  namespace: {{ $spare.namespace | quote }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  # An autoscaler says in an Event that it is adding a node.
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-spare
  namespace: {{ $spare.namespace | quote }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "Role" "name" "rota-spare" "account" "rota-coordinator") }}
