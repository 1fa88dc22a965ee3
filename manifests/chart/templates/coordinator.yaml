{{- $coordinator := .Values.coordinator -}}
{{- $spare := include "rota.spare" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-coordinator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rota.labels" "coordinator" | nindent 4 }}
spec:
  replicas: {{ $coordinator.replicas }}
  selector:
    matchLabels: {{- include "rota.labels" "coordinator" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rota.labels" "coordinator" | nindent 8 }}
        {{- with $coordinator.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      # A turn goes on without a coordinator, so no drain need wait for its replacement.
      annotations: {{- toYaml (merge (dict) ($coordinator.podAnnotations | default dict) (dict "rota.dev/surge" "false")) | nindent 8 }}
    spec:
      serviceAccountName: rota-coordinator
      {{- include "rota.podSpec" (dict "root" . "values" $coordinator) | nindent 6 }}
      terminationGracePeriodSeconds: 10
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {{ include "rota.notWindows" . }}
        # Only preferred, and with no PodDisruptionBudget, so that a one-node cluster can drain.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "rota.labels" "coordinator" | nindent 20 }}
      securityContext: {{- include "rota.nonRoot" . | nindent 8 }}
      containers:
        - name: coordinator
          {{- include "rota.image" . | nindent 10 }}
          args:
            - coordinator
            - --namespace={{ .Release.Namespace }}
            - --listen=:{{ $coordinator.port }}
            - --log-level={{ .Values.logLevel }}
            - --spare-namespace={{ $spare.namespace }}
            - --spare-image={{ $spare.image }}
            {{- /* Compared as text, because 0 is a cap too. */}}
            {{- if not (has (toString .Values.maxUnavailable) (list "" "<nil>")) }}
            - --max-unavailable={{ .Values.maxUnavailable }}
            {{- end }}
            {{- with .Values.notifications.clusterName }}
            - {{ print "--cluster-name=" . | quote }}
            {{- end }}
            {{- with $coordinator.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- $env := $coordinator.extraEnv }}
          {{- range $name, $secret := dict "ROTA_NOTIFY_URL" .Values.notifications.webhook "ROTA_SLACK_URL" .Values.notifications.slack }}
          {{- if $secret.secretName }}
          {{- $env = append $env (dict "name" $name "valueFrom" (dict "secretKeyRef" (dict "name" $secret.secretName "key" $secret.key))) }}
          {{- end }}
          {{- end }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ $coordinator.port }}}
          {{- include "rota.probes" . | nindent 10 }}
          resources: {{- toYaml $coordinator.resources | nindent 12 }}
          securityContext: {{- include "rota.confined" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $coordinator.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $coordinator.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
