# Generated from shared/api by `npm run generate`. Do not edit.
# The API server drops a mistyped field unless the client asks it not to. So the CRD keeps such fields, and this
# refuses them, whoever the client is.
{{- if .Values.admissionPolicies }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-policy-fields
  labels:
    app.kubernetes.io/name: rota
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - rota.dev
        apiVersions:
          - "*"
        resources:
          - rebootpolicies
        operations:
          - CREATE
          - UPDATE
  matchConditions:
    - name: not-deleted
      expression: "!has(object.metadata.deletionTimestamp)"
  variables:
    - name: unknown
      expression: |-
        dyn(object).filter(k, !(k in ['apiVersion', 'kind', 'metadata', 'spec', 'status'])).map(k, ' unknown field "' + k + '".').join()
        + dyn(object).?spec.orValue({}).filter(k, !(k in ['nodeSelector', 'priority', 'maxUnavailable', 'maxStalled', 'topologyKey', 'minInterval', 'maxUptime', 'deadline', 'windows', 'windowOverrunPolicy', 'freezes', 'after', 'cordonedNodes', 'versions', 'taintPolicy', 'hooks', 'drain', 'reboot', 'soak', 'pdbReaper', 'workloadRules', 'gates', 'silences'])).map(k, ' unknown field "spec.' + k + '".').join()
        + dyn(object).?spec.?nodeSelector.orValue({}).filter(k, !(k in ['matchLabels', 'matchExpressions'])).map(k, ' unknown field "spec.nodeSelector.' + k + '".').join()
        + dyn(object).?spec.?nodeSelector.?matchLabels.orValue({}).filter(k, dyn(object).?spec.?nodeSelector.?matchLabels.value()[k] == null).map(k, ' "spec.nodeSelector.matchLabels.' + k + '" has no value.').join()
        + dyn(object).?spec.?nodeSelector.?matchExpressions.orValue([]).map(item1, item1.filter(k, !(k in ['key', 'operator', 'values'])).map(k, ' unknown field "spec.nodeSelector.matchExpressions[].' + k + '".').join()).join()
        + dyn(object).?spec.?windows.orValue([]).map(item1, item1.filter(k, !(k in ['days', 'start', 'schedule', 'duration', 'timeZone', 'maxUnavailable'])).map(k, ' unknown field "spec.windows[].' + k + '".').join()).join()
        + dyn(object).?spec.?freezes.orValue([]).map(item1, item1.filter(k, !(k in ['firstDay', 'lastDay', 'timeZone'])).map(k, ' unknown field "spec.freezes[].' + k + '".').join()).join()
        + dyn(object).?spec.?after.orValue({}).filter(k, !(k in ['policy', 'delay'])).map(k, ' unknown field "spec.after.' + k + '".').join()
        + dyn(object).?spec.?versions.orValue({}).filter(k, !(k in ['deny', 'upTo'])).map(k, ' unknown field "spec.versions.' + k + '".').join()
        + dyn(object).?spec.?hooks.orValue({}).filter(k, !(k in ['beforeReboot', 'afterDrain', 'afterReboot', 'afterUncordon', 'onAbort'])).map(k, ' unknown field "spec.hooks.' + k + '".').join()
        + dyn(object).?spec.?hooks.?beforeReboot.orValue([]).map(item1, item1.filter(k, !(k in ['annotation', 'exec', 'timeout', 'timeoutPolicy'])).map(k, ' unknown field "spec.hooks.beforeReboot[].' + k + '".').join()).join()
        + dyn(object).?spec.?hooks.?afterDrain.orValue([]).map(item1, item1.filter(k, !(k in ['annotation', 'exec', 'timeout', 'timeoutPolicy'])).map(k, ' unknown field "spec.hooks.afterDrain[].' + k + '".').join()).join()
        + dyn(object).?spec.?hooks.?afterReboot.orValue([]).map(item1, item1.filter(k, !(k in ['annotation', 'exec', 'timeout', 'timeoutPolicy'])).map(k, ' unknown field "spec.hooks.afterReboot[].' + k + '".').join()).join()
        + dyn(object).?spec.?hooks.?afterUncordon.orValue([]).map(item1, item1.filter(k, !(k in ['annotation', 'exec', 'timeout', 'timeoutPolicy'])).map(k, ' unknown field "spec.hooks.afterUncordon[].' + k + '".').join()).join()
        + dyn(object).?spec.?hooks.?onAbort.orValue([]).map(item1, item1.filter(k, !(k in ['annotation', 'exec', 'timeout', 'timeoutPolicy'])).map(k, ' unknown field "spec.hooks.onAbort[].' + k + '".').join()).join()
        + dyn(object).?spec.?drain.orValue({}).filter(k, !(k in ['mode', 'timeout', 'timeoutPolicy', 'unmanagedPods', 'emptyDirPods', 'skipPodSelector', 'forceDeleteAfter', 'excludeFromLoadBalancers', 'loadBalancerDelay', 'waitForJobs', 'spareCapacity', 'surge'])).map(k, ' unknown field "spec.drain.' + k + '".').join()
        + dyn(object).?spec.?drain.?skipPodSelector.orValue({}).filter(k, !(k in ['matchLabels', 'matchExpressions'])).map(k, ' unknown field "spec.drain.skipPodSelector.' + k + '".').join()
        + dyn(object).?spec.?drain.?skipPodSelector.?matchLabels.orValue({}).filter(k, dyn(object).?spec.?drain.?skipPodSelector.?matchLabels.value()[k] == null).map(k, ' "spec.drain.skipPodSelector.matchLabels.' + k + '" has no value.').join()
        + dyn(object).?spec.?drain.?skipPodSelector.?matchExpressions.orValue([]).map(item1, item1.filter(k, !(k in ['key', 'operator', 'values'])).map(k, ' unknown field "spec.drain.skipPodSelector.matchExpressions[].' + k + '".').join()).join()
        + dyn(object).?spec.?drain.?surge.orValue({}).filter(k, !(k in ['mode', 'readyTimeout', 'noRoomTimeout', 'noRoomPolicy'])).map(k, ' unknown field "spec.drain.surge.' + k + '".').join()
        + dyn(object).?spec.?reboot.orValue({}).filter(k, !(k in ['timeout', 'lostNodePolicy'])).map(k, ' unknown field "spec.reboot.' + k + '".').join()
        + dyn(object).?spec.?soak.orValue({}).filter(k, !(k in ['minDuration', 'timeout', 'timeoutPolicy'])).map(k, ' unknown field "spec.soak.' + k + '".').join()
        + dyn(object).?spec.?pdbReaper.orValue({}).filter(k, !(k in ['mode', 'classes', 'namespaceSelector', 'crashLoopRestarts', 'unreadyAfter'])).map(k, ' unknown field "spec.pdbReaper.' + k + '".').join()
        + dyn(object).?spec.?pdbReaper.?namespaceSelector.orValue({}).filter(k, !(k in ['matchLabels', 'matchExpressions'])).map(k, ' unknown field "spec.pdbReaper.namespaceSelector.' + k + '".').join()
        + dyn(object).?spec.?pdbReaper.?namespaceSelector.?matchLabels.orValue({}).filter(k, dyn(object).?spec.?pdbReaper.?namespaceSelector.?matchLabels.value()[k] == null).map(k, ' "spec.pdbReaper.namespaceSelector.matchLabels.' + k + '" has no value.').join()
        + dyn(object).?spec.?pdbReaper.?namespaceSelector.?matchExpressions.orValue([]).map(item1, item1.filter(k, !(k in ['key', 'operator', 'values'])).map(k, ' unknown field "spec.pdbReaper.namespaceSelector.matchExpressions[].' + k + '".').join()).join()
        + dyn(object).?spec.?workloadRules.orValue({}).filter(k, !(k in ['namespaceSelector', 'maxDelay', 'maxSoak', 'hookTimeout'])).map(k, ' unknown field "spec.workloadRules.' + k + '".').join()
        + dyn(object).?spec.?workloadRules.?namespaceSelector.orValue({}).filter(k, !(k in ['matchLabels', 'matchExpressions'])).map(k, ' unknown field "spec.workloadRules.namespaceSelector.' + k + '".').join()
        + dyn(object).?spec.?workloadRules.?namespaceSelector.?matchLabels.orValue({}).filter(k, dyn(object).?spec.?workloadRules.?namespaceSelector.?matchLabels.value()[k] == null).map(k, ' "spec.workloadRules.namespaceSelector.matchLabels.' + k + '" has no value.').join()
        + dyn(object).?spec.?workloadRules.?namespaceSelector.?matchExpressions.orValue([]).map(item1, item1.filter(k, !(k in ['key', 'operator', 'values'])).map(k, ' unknown field "spec.workloadRules.namespaceSelector.matchExpressions[].' + k + '".').join()).join()
        + dyn(object).?spec.?gates.orValue([]).map(item1, item1.filter(k, !(k in ['name', 'prometheus', 'alertmanager', 'resource'])).map(k, ' unknown field "spec.gates[].' + k + '".').join()).join()
        + dyn(object).?spec.?gates.orValue([]).map(item1, item1.?prometheus.orValue({}).filter(k, !(k in ['url', 'noAlerts', 'query', 'secretName'])).map(k, ' unknown field "spec.gates[].prometheus.' + k + '".').join()).join()
        + dyn(object).?spec.?gates.orValue([]).map(item1, item1.?prometheus.?noAlerts.orValue({}).filter(k, item1.?prometheus.?noAlerts.value()[k] == null).map(k, ' "spec.gates[].prometheus.noAlerts.' + k + '" has no value.').join()).join()
        + dyn(object).?spec.?gates.orValue([]).map(item1, item1.?alertmanager.orValue({}).filter(k, !(k in ['url', 'noAlerts', 'secretName'])).map(k, ' unknown field "spec.gates[].alertmanager.' + k + '".').join()).join()
        + dyn(object).?spec.?gates.orValue([]).map(item1, item1.?alertmanager.?noAlerts.orValue({}).filter(k, item1.?alertmanager.?noAlerts.value()[k] == null).map(k, ' "spec.gates[].alertmanager.noAlerts.' + k + '" has no value.').join()).join()
        + dyn(object).?spec.?gates.orValue([]).map(item1, item1.?resource.orValue({}).filter(k, !(k in ['apiVersion', 'kind', 'namespace', 'name', 'jsonPath', 'equals'])).map(k, ' unknown field "spec.gates[].resource.' + k + '".').join()).join()
        + dyn(object).?spec.?silences.orValue([]).map(item1, item1.filter(k, !(k in ['url', 'nodeLabel', 'matchers', 'secretName'])).map(k, ' unknown field "spec.silences[].' + k + '".').join()).join()
        + dyn(object).?spec.?silences.orValue([]).map(item1, item1.?matchers.orValue({}).filter(k, item1.?matchers.value()[k] == null).map(k, ' "spec.silences[].matchers.' + k + '" has no value.').join()).join()
  validations:
    - expression: variables.unknown == ''
      messageExpression: "'The policy is not valid:' + variables.unknown + ' See: kubectl explain rebootpolicy.spec'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-policy-fields
  labels:
    app.kubernetes.io/name: rota
spec:
  policyName: rota-policy-fields
  validationActions:
    - Deny
{{- end }}
