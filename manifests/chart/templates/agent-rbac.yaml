apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
---
# RBAC cannot say "its own node". The admission policies narrow these writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-agent
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [rota.dev], resources: [nodereboots], verbs: [get, list, watch, create]}
  - {apiGroups: [rota.dev], resources: [nodereboots/status], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # The drain, and pod hooks.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
  # Whether a Job would run an evicted pod again.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  # Each workload's floor, and how a Deployment's pods may leave.
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  # The soak: how many pods each workload should have, whatever its kind.
  - {apiGroups: [apps], resources: [replicasets, daemonsets, deployments, statefulsets], verbs: [get]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  # Whether a controller is refused new pods, and what serves the webhook that refuses them.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [services], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-agent
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "ClusterRole" "name" "rota-agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
rules:
  # Without create, no write can bring back a slot that a person has deleted.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
{{ include "rota.binding" (dict "root" . "kind" "Role" "name" "rota-agent") }}
