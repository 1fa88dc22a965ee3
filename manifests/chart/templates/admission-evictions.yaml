{{- if .Values.admissionPolicies }}
# An Eviction does not name the pod's node, so another policy must look that up. This one makes the agent choose which, by a label.
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-eviction") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: dyn(object).metadata.?labels[?'rota.dev/drain'].orValue('') in ['true', 'listed']
      message: A Rota agent's Eviction must carry the label rota.dev/drain=true or rota.dev/drain=listed.
    - expression: dyn(object).?deleteOptions.orValue({}).all(k, k in ['preconditions', 'dryRun', 'kind', 'apiVersion'])
      message: A Rota agent must leave a pod its own grace period.
---
# This one is evaluated for every pod of the namespace. It selects on the label, so that nobody else's Evictions pay for that.
{{- $everyPod := dict "selector" dict "parameterNotFoundAction" "Allow" }}
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-eviction-node" "paramRef" $everyPod) }}
    - name: is-the-evicted-pod
      expression: params.metadata.name == request.name
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchLabels: {rota.dev/drain: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  variables:
    {{- include "rota.cel.node" . | nindent 4 }}
  validations:
    - expression: params.spec.?nodeName.orValue('') == variables.node
      message: A Rota agent may evict only the pods of its own node.
---
# This one is evaluated once, against the coordinator's list of the node's pods. A pod with that UID can never move.
{{- $lists := dict "name" "rota-evictions" "namespace" .Release.Namespace "parameterNotFoundAction" "Deny" }}
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-eviction-listed" "paramRef" $lists) }}
  paramKind: {apiVersion: v1, kind: ServiceAccount}
  matchConstraints:
    objectSelector:
      matchLabels: {rota.dev/drain: listed}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  variables:
    {{- include "rota.cel.node" . | nindent 4 }}
    - name: uid
      expression: string(dyn(object).?deleteOptions.?preconditions.?uid.orValue(''))
  validations:
    - expression: >-
        params.metadata.?annotations[?'rota.dev/evictable'].orValue('').contains(
        '\n' + variables.node + ' ' + request.namespace + '/' + request.name + ' ' + variables.uid + '\n')
      message: The coordinator has not listed this pod for the agent's node.
---
# It has no rights, and only carries that list. The API server caches ServiceAccounts anyway. A cache that it starts for
# a policy, as of ConfigMaps, freezes for every other policy once that one is uninstalled (kubernetes/kubernetes#130887).
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-evictions
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
