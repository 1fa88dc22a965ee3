{{- if .Values.admissionPolicies }}
{{- $spare := include "rota.spare" . | fromYaml }}
# The rules list the fields that may be set, so one that Kubernetes adds later is refused too.
{{ include "rota.policy" (dict "root" . "account" "coordinator" "name" "rota-coordinator-placeholder") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    - {name: metadata, expression: dyn(object).metadata}
    - {name: spec, expression: dyn(object).spec}
    - {name: container, expression: "dyn(object).spec.containers[0]"}
  validations:
    - expression: >-
        request.namespace == '{{ $spare.namespace }}'
        && variables.metadata.?annotations[?'rota.dev/spare-for'].hasValue()
        && !has(variables.metadata.finalizers) && !has(variables.metadata.ownerReferences)
      message: Rota's coordinator may create only placeholders, in {{ $spare.namespace }}, with no owner or finalizer.
    - expression: size(variables.spec.containers) == 1 && variables.container.image == '{{ $spare.image }}'
      message: A placeholder has one container, of the image {{ $spare.image }}, which is the chart's spare.image.
    - expression: >-
        variables.spec.?priorityClassName.orValue('') == 'rota-spare'
        && variables.spec.?priority.orValue(0) < 0 && variables.spec.?preemptionPolicy.orValue('') == 'Never'
      message: A placeholder has the priority class rota-spare, which is below 0 and preempts nothing.
    - expression: >-
        variables.spec.?serviceAccountName.orValue('') == 'rota-spare'
        && !variables.spec.?automountServiceAccountToken.orValue(true)
      message: A placeholder runs as the service account rota-spare, without its token.
    # Some clusters put their API server's or a proxy's address into every container's environment.
    - expression: >-
        variables.spec.all(k, k in [
        'containers', 'nodeSelector', 'affinity', 'tolerations', 'schedulerName', 'priorityClassName', 'priority',
        'preemptionPolicy', 'serviceAccountName', 'serviceAccount', 'automountServiceAccountToken', 'imagePullSecrets',
        'securityContext', 'restartPolicy', 'terminationGracePeriodSeconds', 'dnsPolicy', 'enableServiceLinks'])
        && variables.container.all(k, k in [
        'name', 'image', 'imagePullPolicy', 'resources', 'securityContext', 'env', 'terminationMessagePath',
        'terminationMessagePolicy'])
        && variables.container.?env.orValue([]).all(e, !has(e.valueFrom))
      message: A placeholder only asks for room. It has no volume, command, port, probe, nodeName or host access.
    - expression: >-
        variables.spec.?securityContext.orValue({}) == {
        'runAsNonRoot': dyn(true), 'runAsUser': dyn(65535), 'runAsGroup': dyn(65535),
        'seccompProfile': dyn({'type': 'RuntimeDefault'})}
        && variables.container.?securityContext.orValue({}) == {
        'allowPrivilegeEscalation': dyn(false), 'readOnlyRootFilesystem': dyn(true), 'capabilities': dyn({'drop': ['ALL']})}
      message: A placeholder runs as uid 65535, with no privilege.
{{- end }}
