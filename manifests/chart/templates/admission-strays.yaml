{{- if .Values.admissionPolicies }}
{{ include "rota.policy" (dict "root" . "account" "coordinator" "name" "rota-coordinator-pod") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  variables:
    {{- include "rota.cel.diffs" . | nindent 4 }}
    {{- include "rota.cel.surge" . | nindent 4 }}
  validations:
    - expression: >-
        size(variables.specChanged) == 0
        && variables.endsSurge
        && variables.labelsChanged.all(k, k == 'pod-template-hash' && !(k in variables.labelsBefore)
        && variables.annotationsBefore['rota.dev/detached'].contains('"hash":"' + variables.labels[k] + '"'))
      message: Rota's coordinator may only give a detached pod the pod-template-hash that rota.dev/detached records.
    {{- include "rota.cel.keepsPodMetadata" . | nindent 4 }}
---
# As for the agent, one policy demands a label on the Eviction, and one that selects on the label looks the pod up.
{{ include "rota.policy" (dict "root" . "account" "coordinator" "name" "rota-coordinator-eviction") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: >-
        dyn(object).metadata.?labels[?'rota.dev/drain'].orValue('') == 'stray'
        && dyn(object).?deleteOptions.orValue({}).all(k, k in ['preconditions', 'kind', 'apiVersion'])
      message: An Eviction by Rota's coordinator must carry the label rota.dev/drain=stray, and leave the pod its grace period.
---
{{- $everyPod := dict "selector" dict "parameterNotFoundAction" "Allow" }}
{{ include "rota.policy" (dict "root" . "account" "coordinator" "name" "rota-coordinator-eviction-stray" "paramRef" $everyPod) }}
    - name: is-the-evicted-pod
      expression: params.metadata.name == request.name
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchLabels: {rota.dev/drain: stray}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: params.metadata.?annotations[?'rota.dev/detached'].hasValue()
      message: Rota's coordinator may evict only a pod that a surge has detached.
{{- end }}
