# Roles for people. Nothing binds them: see docs/security.md.
{{- $reading := `
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies, nodereboots], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [rota-coordinator], verbs: [get]}` }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-viewer
  labels: {{- include "rota.labels" "cli" | nindent 4 }}
rules: {{- $reading }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-operator
  labels: {{- include "rota.labels" "cli" | nindent 4 }}
rules: {{- $reading }}
  # Holds, requests and maintenance are annotations.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  # An override lists the holds that it lifts, and leaves an Event.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "cli" | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [update]}
  # RBAC cannot limit create by name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
