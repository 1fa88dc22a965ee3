{{- if and .Values.hooks .Values.hooksConfigMap }}
{{- fail "Set hooks or hooksConfigMap, not both." }}
{{- end }}
{{- $hooks := .Values.hooksConfigMap | default (ternary "" "rota-hooks" (empty .Values.hooks)) }}
{{- $pools := keys .Values.agent.pools | sortAlpha }}
{{- range $pool := prepend $pools "" }}
{{- $agent := mergeOverwrite (deepCopy $.Values.agent) (get $.Values.agent.pools $pool | default dict) }}
{{- $name := printf "rota-agent-%s" $pool | trimSuffix "-" }}
{{- $mounts := include "rota.hostMounts" $agent | fromYaml }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "rota.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rota.labels" "agent" | nindent 6 }}
      app.kubernetes.io/instance: {{ $name }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels: {{- include "rota.labels" "agent" | nindent 8 }}
        app.kubernetes.io/instance: {{ $name }}
        {{- with $agent.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $agent.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: rota-agent
      {{- include "rota.podSpec" (dict "root" $ "values" $agent) | nindent 6 }}
      terminationGracePeriodSeconds: 10
      {{- if $agent.fleetLock.enabled }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {{ include "rota.notWindows" . }}
                  {{- if $pool }}
                  - {key: {{ $.Values.agent.poolLabel | quote }}, operator: In, values: [{{ $pool | quote }}]}
                  {{- else if $pools }}
                  - {key: {{ $.Values.agent.poolLabel | quote }}, operator: NotIn, values: {{ toJson $pools }}}
                  {{- end }}
      securityContext:
        # update_engine's bus policy and logind answer only to uid 0.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
        # The default SELinux type and AppArmor profile of a container do not allow the system bus.
        seLinuxOptions:
          type: spc_t
        appArmorProfile:
          type: Unconfined
      containers:
        - name: agent
          {{- include "rota.image" $ | nindent 10 }}
          args:
            - agent
            - --namespace={{ $.Release.Namespace }}
            - --listen=:{{ $agent.port }}
            - --log-level={{ $.Values.logLevel }}
            - --reboot-source={{ join "," $agent.sources }}
            {{- if $mounts.sentinel }}
            - {{ print "--sentinel-file=" $agent.sentinelFile | quote }}
            {{- end }}
            {{- if eq $agent.rebootMethod "command" }}
            - --reboot-method=command
            - {{ required "agent.rebootMethod is command, so set agent.rebootCommand." $agent.rebootCommand | print "--reboot-command=" | quote }}
            {{- end }}
            {{- if $agent.fleetLock.enabled }}
            - --fleetlock-listen=127.0.0.1:{{ $agent.fleetLock.port }}
            {{- end }}
            {{- if $agent.fluoCompat }}
            - --fluo-compat
            {{- end }}
            {{- if $hooks }}
            - --hooks-dir=/etc/rota/hooks
            {{- end }}
            {{- with $agent.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: ROTA_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - {name: NODE_COMPILE_CACHE, value: /var/cache/rota}
            {{- with $agent.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: {{ $agent.port }}}
          {{- include "rota.probes" . | nindent 10 }}
          resources: {{- toYaml $agent.resources | nindent 12 }}
          securityContext: {{- include "rota.confined" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: compile-cache, mountPath: /var/cache/rota}
            {{- range $volume, $mount := $mounts }}
            - name: {{ $volume }}
              mountPath: {{ $mount.at | default (print "/host" $mount.path) | quote }}
              readOnly: true
              {{- /*
              readOnly leaves the mounts below a folder writable, and /run has other containers' root filesystems.
              Kubernetes 1.30 drops this field unless a feature gate is on, which a GitOps tool would report as drift.
              */}}
              {{- if or (eq $volume "sentinel") (semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version) }}
              recursiveReadOnly: IfPossible
              {{- end }}
            {{- end }}
            {{- if $hooks }}
            - {name: hooks, mountPath: /etc/rota/hooks, readOnly: true}
            {{- end }}
            {{- with $agent.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        # It outlasts a reboot, so the agent is back sooner while its node is cordoned.
        - {name: compile-cache, emptyDir: {}}
        {{- range $volume, $mount := $mounts }}
        - name: {{ $volume }}
          hostPath: {{- omit $mount "at" | toYaml | nindent 12 }}
        {{- end }}
        {{- if $hooks }}
        - name: hooks
          configMap:
            name: {{ $hooks | quote }}
            defaultMode: 365 # r-xr-xr-x
        {{- end }}
        {{- with $agent.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
