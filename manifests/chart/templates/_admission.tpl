{{/*
The head of a policy that judges one of Rota's service accounts and nobody else, with its binding.
Takes root, name and account. The caller goes on with the rest of the policy's spec.
*/}}
{{- define "rota.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels: {{- include "rota.labels" .account | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
  {{- with .paramRef }}
  paramRef: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels: {{- include "rota.labels" .account | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:rota-{{ .account }}'
{{- end }}

{{/* The variable `node`. A token that is bound to no pod names no node, so it gets a name that no node can have. */}}
{{- define "rota.cel.node" -}}
- name: node
  expression: >-
    request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
{{- end }}

{{/*
For the map at a path, the variables `<name>` and `<name>Before`, and `<name>Changed`: the keys that the request adds,
changes or removes. Rules list the keys that may change, so a field that Kubernetes adds later is protected too.
*/}}
{{- define "rota.cel.diff" -}}
{{- $name := splitList "." . | last -}}
{{- $path := replace "." ".?" . -}}
- name: {{ $name }}
  expression: dyn(object).?{{ $path }}.orValue({})
- name: {{ $name }}Before
  expression: dyn(oldObject).?{{ $path }}.orValue({})
- name: {{ $name }}Changed
  expression: >-
    variables.{{ $name }}.filter(k, !(k in variables.{{ $name }}Before) || variables.{{ $name }}[k] != variables.{{ $name }}Before[k])
    + variables.{{ $name }}Before.filter(k, !(k in variables.{{ $name }}))
{{- end }}

{{- define "rota.cel.diffs" -}}
{{ include "rota.cel.diff" "spec" }}
{{ include "rota.cel.diff" "metadata" }}
{{ include "rota.cel.diff" "metadata.labels" }}
{{ include "rota.cel.diff" "metadata.annotations" }}
{{- end }}

{{- define "rota.cel.keepsMetadata" -}}
- expression: variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation'])
  message: Rota may not change an object's owners or finalizers.
{{- end }}

{{/*
Variables for a pod's surge. `recordsSurge` and `endsSurge`: rota.dev/detached comes or goes, and of the other annotations
only Argo CD's options do, in front of the pod's own. `regainsOwner`: the ReplicaSet in the record becomes its one controller.
*/}}
{{- define "rota.cel.surge" -}}
- name: argo
  expression: "{'argocd.argoproj.io/sync-options': 'Prune=false', 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous'}"
{{- range $name, $maps := dict "recordsSurge" (list "annotationsBefore" "annotations") "endsSurge" (list "annotations" "annotationsBefore") }}
{{- $without := printf "variables.%s" (first $maps) }}
{{- $with := printf "variables.%s" (last $maps) }}
- name: {{ $name }}
  expression: >-
    'rota.dev/detached' in {{ $with }} && !('rota.dev/detached' in {{ $without }})
    && variables.annotationsChanged.all(k, k == 'rota.dev/detached' || k in variables.argo && k in {{ $with }}
    && {{ $with }}[k] == variables.argo[k] + (k in {{ $without }} ? ',' + {{ $without }}[k] : ''))
{{- end }}
- name: owners
  expression: dyn(object).metadata.?ownerReferences.orValue([])
- name: ownersBefore
  expression: dyn(oldObject).metadata.?ownerReferences.orValue([])
- name: regainsOwner
  expression: >-
    variables.endsSurge && variables.ownersBefore.all(o, o in variables.owners)
    && variables.owners.all(o, o in variables.ownersBefore
    || o.apiVersion == 'apps/v1' && o.kind == 'ReplicaSet' && o.?controller.orValue(false)
    && variables.annotationsBefore['rota.dev/detached'].contains('"replicaSet":{"name":"' + o.name + '","uid":"' + o.uid + '"}'))
{{- end }}

{{- define "rota.cel.keepsPodMetadata" -}}
- expression: >-
    variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation']
    || k == 'ownerReferences' && variables.regainsOwner)
  message: Rota may not change a pod's owners or finalizers, except to give a detached pod its ReplicaSet back.
{{- end }}

{{/* Admission cannot know the hook keys, so the annotation `k` may be removed unless it is Kubernetes' own or a hold. */}}
{{- define "rota.cel.clearsAnswer" -}}
(!(k in variables.annotations) && k != 'rota.dev/hold' && !k.matches('^([^/]*[.])?(kubernetes|k8s)[.]io/'))
{{- end }}
