{{- if .Values.admissionPolicies }}
{{- $fluo := "flatcar-linux-update.v1.flatcar-linux.net/" }}
{{- $medik8s := "remediation.medik8s.io/exclude-from-remediation" }}
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-node") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  variables:
    {{- include "rota.cel.node" . | nindent 4 }}
    {{- include "rota.cel.diffs" . | nindent 4 }}
  validations:
    - expression: request.name == variables.node
      message: A Rota agent may write only its own Node.
    - expression: variables.specChanged.all(k, k == 'unschedulable')
      message: A Rota agent may change nothing in its Node's spec but the cordon.
    - expression: >-
        variables.labelsChanged.all(k,
        k in ['rota.dev/phase', 'node.kubernetes.io/exclude-from-external-load-balancers', '{{ $medik8s }}']
        || k.startsWith('{{ $fluo }}'))
      message: A Rota agent may change only Rota's own labels on its Node.
    - expression: >-
        variables.annotationsChanged.all(k, k != '{{ $fluo }}reboot-paused' && (
        k in ['rota.dev/marks', 'rota.dev/fluo', 'rota.dev/status-refused', 'cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt']
        || k.startsWith('{{ $fluo }}')
        || {{ include "rota.cel.clearsAnswer" . }}))
      message: A Rota agent may only set Rota's own annotations on its Node, and clear the answers to hooks.
    {{- include "rota.cel.keepsMetadata" . | nindent 4 }}
---
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-nodereboot") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [rota.dev], apiVersions: ["*"], resources: [nodereboots, nodereboots/status], operations: [CREATE, UPDATE]}
  variables:
    {{- include "rota.cel.node" . | nindent 4 }}
    {{- include "rota.cel.diff" "status" | nindent 4 }}
  validations:
    - expression: object.metadata.name == variables.node
      message: A Rota agent may write only its own NodeReboot.
    - expression: >-
        request.operation == 'CREATE' || !variables.statusChanged.exists(k,
        k in ['offer', 'waitReasons', 'waitingFor', 'assignment', 'missedOffer', 'delayedSince', 'shortSince'])
      message: A Rota agent may not change the coordinator's part of its NodeReboot.
---
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-slot") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [UPDATE]}
  variables:
    {{- include "rota.cel.node" . | nindent 4 }}
    {{- include "rota.cel.diffs" . | nindent 4 }}
  validations:
    - expression: >-
        'rota.dev/policy' in variables.labelsBefore
        && oldObject.spec.?holderIdentity.orValue('') == variables.node
        && variables.labelsBefore[?'rota.dev/phase'].orValue('') != 'Reserved'
      message: A Rota agent may write only a slot that has been offered to its node.
    - expression: object.spec.?holderIdentity.orValue('') in [variables.node, '']
      message: A Rota agent may keep or free its slot, but not pass it on.
    - expression: >-
        variables.specChanged.all(k, k in ['holderIdentity', 'renewTime'])
        && variables.labelsChanged.all(k, k == 'rota.dev/phase')
        && variables.annotationsChanged.all(k,
        k in ['rota.dev/turn', 'rota.dev/outcome', 'rota.dev/released-at', 'rota.dev/completed-at'])
      message: A Rota agent may record its turn on its slot, but not change the grant.
    {{- include "rota.cel.keepsMetadata" . | nindent 4 }}
---
{{- $text := `"[^"\\]*"` }}
{{- $owner := printf `[{]"name":%s,"uid":%s[}]` $text $text }}
{{ include "rota.policy" (dict "root" . "account" "agent" "name" "rota-agent-pod") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  variables:
    {{- include "rota.cel.node" . | nindent 4 }}
    {{- include "rota.cel.diffs" . | nindent 4 }}
    {{- include "rota.cel.surge" . | nindent 4 }}
    # A surge: a ReplicaSet's pod loses its hash, and gains the record of both, in a form that can name no others.
    - name: detaches
      expression: >-
        variables.labelsChanged == ['pod-template-hash'] && !('pod-template-hash' in variables.labels)
        && variables.recordsSurge
        && variables.annotations['rota.dev/detached'].startsWith('{"hash":"' + variables.labelsBefore['pod-template-hash'] + '",')
        && variables.annotations['rota.dev/detached'].matches(
        r'^[{]"hash":{{ $text }},"replicaSet":{{ $owner }},"deployment":{{ $owner }},"turn":{{ $text }},"at":{{ $text }}(,"serving":[0-9]+)?(,"unprunable":true)?[}]$')
        && oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'ReplicaSet' && o.?controller.orValue(false)
        && variables.annotations['rota.dev/detached'].contains('"replicaSet":{"name":"' + o.name + '","uid":"' + o.uid + '"}'))
    # Its undoing: the record goes, and the hash in it comes back unless someone has put one there.
    - name: reattaches
      expression: >-
        variables.endsSurge
        && 'pod-template-hash' in variables.labels
        && variables.labelsChanged.all(k, k == 'pod-template-hash' && !(k in variables.labelsBefore)
        && variables.annotationsBefore['rota.dev/detached'].startsWith('{"hash":"' + variables.labels[k] + '",'))
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') == variables.node
      message: A Rota agent may annotate only the pods of its own node.
    - expression: size(variables.specChanged) == 0 && (size(variables.labelsChanged) == 0 || variables.detaches || variables.reattaches)
      message: A Rota agent may not change a pod's spec or labels, except to move its pod-template-hash into rota.dev/detached and back.
    - expression: >-
        variables.detaches || variables.reattaches || variables.annotationsChanged.all(k,
        k in ['rota.dev/phase', 'rota.dev/asked'] || k != 'rota.dev/detached' && {{ include "rota.cel.clearsAnswer" . }})
      message: A Rota agent may only ask a pod's hooks, and clear their answers.
    {{- include "rota.cel.keepsPodMetadata" . | nindent 4 }}
---
{{ include "rota.policy" (dict "root" . "account" "coordinator" "name" "rota-coordinator-node") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  variables:
    {{- include "rota.cel.diffs" . | nindent 4 }}
    - name: ownTaints
      expression: >-
        ['rota.dev/reboot-pending', 'rota.dev/unproven-1', 'rota.dev/unproven-2', 'rota.dev/unproven-3', 'rota.dev/unproven-4']
    - name: allowsRemediation
      expression: >-
        variables.labelsChanged == ['{{ $medik8s }}'] && !('{{ $medik8s }}' in variables.labels)
        && variables.annotationsChanged == ['rota.dev/marks']
        && variables.annotationsBefore[?'rota.dev/marks'].orValue('').contains('{{ $medik8s }}')
  validations:
    - expression: >-
        variables.specChanged.all(k, k == 'taints')
        && (size(variables.labelsChanged) + size(variables.annotationsChanged) == 0 || variables.allowsRemediation)
        && object.spec.?taints.orValue([]).filter(t, !(t.key in variables.ownTaints) || t.effect != 'PreferNoSchedule')
        == oldObject.spec.?taints.orValue([]).filter(t, !(t.key in variables.ownTaints) || t.effect != 'PreferNoSchedule')
      message: Rota's coordinator may change nothing on a Node but its PreferNoSchedule taints, rota.dev/reboot-pending and rota.dev/unproven-1 to 4, and may take off the medik8s label that a turn has set.
    {{- include "rota.cel.keepsMetadata" . | nindent 4 }}
{{- end }}
