{{- if .Values.cleanupOnUninstall }}
{{- /*
After the deletion, because a running agent would put its marks back. Its rights are gone by then, even if its pod
is still stopping. The cleanup's own account exists only while the hook runs.
*/}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-cleanup
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-cleanup
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, patch]}
  # For placeholders. Their namespace is being deleted, so it takes neither a Role nor an Eviction.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, patch]}
  - {apiGroups: [rota.dev], resources: [nodereboots], verbs: [get, list, patch, delete]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies], verbs: [list]}
  - {apiGroups: [rota.dev], resources: [nodereboots/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-cleanup
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "ClusterRole" "name" "rota-cleanup") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-cleanup
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get, list, patch, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-cleanup
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "Role" "name" "rota-cleanup") }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rota-cleanup
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec: {{- include "rota.criticalPods" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rota-cleanup
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "cleanup" | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "rota.labels" "cleanup" | nindent 8 }}
    spec:
      serviceAccountName: rota-cleanup
      restartPolicy: Never
      {{- /* The only node there is may be one that Rota has cordoned. */}}
      {{- $cordon := dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists" "effect" "NoSchedule" }}
      {{- $values := set (deepCopy .Values.coordinator) "tolerations" (append .Values.coordinator.tolerations $cordon) }}
      {{- include "rota.podSpec" (dict "root" . "values" $values) | nindent 6 }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {{ include "rota.notWindows" . }}
      securityContext: {{- include "rota.nonRoot" . | nindent 8 }}
      containers:
        - name: cleanup
          {{- include "rota.image" . | nindent 10 }}
          args: [cleanup, --yes, --namespace={{ .Release.Namespace }}]
          resources: {{- toYaml .Values.coordinator.resources | nindent 12 }}
          securityContext: {{- include "rota.confined" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
