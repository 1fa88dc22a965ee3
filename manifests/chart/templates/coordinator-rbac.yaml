apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-coordinator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-coordinator
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
rules:
  # An admission policy narrows the patch to Rota's own taints.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  # Admission policies narrow these two to the pods that a surge has left detached.
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  # To tell a PDB that can never open from one whose workload is short of a pod.
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  # To tell a PDB that selects a label which an operator moves from pod to pod.
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies, nodereboots], verbs: [get, list, watch]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies/status, nodereboots/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- range .Values.gates.resources }}
  - {{ merge (dict "verbs" (list "get" "list")) . | toJson }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-coordinator
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "ClusterRole" "name" "rota-coordinator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-coordinator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [rota-evictions], verbs: [patch]}
  # RBAC cannot limit create by name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  {{- with .Values.gates.secrets }}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-coordinator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "Role" "name" "rota-coordinator") }}
