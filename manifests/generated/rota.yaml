# Generated from manifests/chart by `npm run generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: rota-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# RBAC cannot say "its own node". The admission policies narrow these writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-agent
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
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
kind: ClusterRole
metadata:
  name: rota-coordinator
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
rules:
  # An admission policy narrows the patch to Rota's own taints.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  # Admission policies narrow these two to the pods that a surge has left detached.
  - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  # To tell a PDB that can never open from one whose workload is short of a pod.
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  # To tell a PDB that selects a label which an operator moves from pod to pod.
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies, nodereboots], verbs: [get, list, watch]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies/status, nodereboots/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-operator
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: cli
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies, nodereboots], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [rota-coordinator], verbs: [get]}
  # Holds, requests and maintenance are annotations.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  # An override lists the holds that it lifts, and leaves an Event.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# Roles for people. Nothing binds them: see docs/security.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rota-viewer
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: cli
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [rota.dev], resources: [rebootpolicies, nodereboots], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [rota-coordinator], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-agent
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-agent
subjects:
  - kind: ServiceAccount
    name: rota-agent
    namespace: rota-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rota-coordinator
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rota-coordinator
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rota-agent
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
      app.kubernetes.io/component: agent
      app.kubernetes.io/instance: rota-agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: rota-agent
    spec:
      serviceAccountName: rota-agent
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      tolerations:
        - operator: Exists
      terminationGracePeriodSeconds: 10
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: NotIn, values: [windows]}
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
          image: "registry.invalid/rota:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --namespace=rota-system
            - --listen=:9746
            - --log-level=info
            - --reboot-source=update-engine
          env:
            - name: ROTA_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - {name: NODE_COMPILE_CACHE, value: /var/cache/rota}
          ports:
            - {name: http, containerPort: 9746}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 80Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: compile-cache, mountPath: /var/cache/rota}
            - name: dbus
              mountPath: "/host/run/dbus"
              readOnly: true
            - name: flatcar-config
              mountPath: "/host/etc/flatcar"
              readOnly: true
            - name: flatcar-defaults
              mountPath: "/host/usr/share"
              readOnly: true
            - name: os-release
              mountPath: "/host/etc/os-release"
              readOnly: true
            - name: unit-masks
              mountPath: "/host/etc/systemd/system"
              readOnly: true
            - name: update-engine
              mountPath: "/host/run/update-engine"
              readOnly: true
            - name: update-engine-prefs
              mountPath: "/mnt/unused"
              readOnly: true
            - name: update-engine-response
              mountPath: "/host/var/lib/update_engine/prefs/full-response"
              readOnly: true
            - name: update-engine-version
              mountPath: "/host/var/lib/update_engine/prefs/previous-version"
              readOnly: true
      volumes:
        # It outlasts a reboot, so the agent is back sooner while its node is cordoned.
        - {name: compile-cache, emptyDir: {}}
        - name: dbus
          hostPath:
            path: /run/dbus
            type: DirectoryOrCreate
        - name: flatcar-config
          hostPath:
            path: /etc/flatcar
            type: DirectoryOrCreate
        - name: flatcar-defaults
          hostPath:
            path: /usr/share
            type: Directory
        - name: os-release
          hostPath:
            path: /etc/os-release
            type: File
        - name: unit-masks
          hostPath:
            path: /etc/systemd/system
            type: DirectoryOrCreate
        - name: update-engine
          hostPath:
            path: /run/update-engine
            type: DirectoryOrCreate
        - name: update-engine-prefs
          hostPath:
            path: /var/lib/update_engine/prefs
            type: DirectoryOrCreate
        - name: update-engine-response
          hostPath:
            path: /var/lib/update_engine/prefs/full-response
            type: FileOrCreate
        - name: update-engine-version
          hostPath:
            path: /var/lib/update_engine/prefs/previous-version
            type: FileOrCreate
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-coordinator
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rota
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota
        app.kubernetes.io/component: coordinator
      # A turn goes on without a coordinator, so no drain need wait for its replacement.
      annotations:
        rota.dev/surge: "false"
    spec:
      serviceAccountName: rota-coordinator
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/master
          operator: Exists
      terminationGracePeriodSeconds: 10
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: NotIn, values: [windows]}
        # Only preferred, and with no PodDisruptionBudget, so that a one-node cluster can drain.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: rota
                    app.kubernetes.io/component: coordinator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: coordinator
          image: "registry.invalid/rota:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - coordinator
            - --namespace=rota-system
            - --listen=:9747
            - --log-level=info
            - --spare-namespace=rota-spare
            - --spare-image=registry.k8s.io/pause:3.10
          ports:
            - {name: http, containerPort: 9747}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: v1
kind: Namespace
metadata:
  name: "rota-spare"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: placeholder
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: rota-spare
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: placeholder
# The lowest for which cluster-autoscaler adds a node.
value: -10
preemptionPolicy: Never
description: Rota's placeholders, which ask an autoscaler for room before a drain.
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rota-critical-pods
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: quota
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rota-spare
  namespace: "rota-spare"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: placeholder
spec:
  hard: {pods: "128"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-agent
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
rules:
  # Without create, no write can bring back a slot that a person has deleted.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-coordinator
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [rota-evictions], verbs: [patch]}
  # RBAC cannot limit create by name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-operator
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: cli
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [rota-state], verbs: [update]}
  # RBAC cannot limit create by name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rota-spare
  namespace: "rota-spare"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  # An autoscaler says in an Event that it is adding a node.
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-agent
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-agent
subjects:
  - kind: ServiceAccount
    name: rota-agent
    namespace: rota-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-coordinator
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-coordinator
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rota-spare
  namespace: "rota-spare"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rota-spare
subjects:
  - kind: ServiceAccount
    name: rota-coordinator
    namespace: rota-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-agent
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-coordinator
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
---
# It has no rights, and only carries that list. The API server caches ServiceAccounts anyway. A cache that it starts for
# a policy, as of ConfigMaps, freezes for every other policy once that one is uninstalled (kubernetes/kubernetes#130887).
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-evictions
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rota-spare
  namespace: "rota-spare"
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: placeholder
automountServiceAccountToken: false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-eviction
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: dyn(object).metadata.?labels[?'rota.dev/drain'].orValue('') in ['true', 'listed']
      message: A Rota agent's Eviction must carry the label rota.dev/drain=true or rota.dev/drain=listed.
    - expression: dyn(object).?deleteOptions.orValue({}).all(k, k in ['preconditions', 'dryRun', 'kind', 'apiVersion'])
      message: A Rota agent must leave a pod its own grace period.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-eviction-listed
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
  paramKind: {apiVersion: v1, kind: ServiceAccount}
  matchConstraints:
    objectSelector:
      matchLabels: {rota.dev/drain: listed}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  variables:
    - name: node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
    - name: uid
      expression: string(dyn(object).?deleteOptions.?preconditions.?uid.orValue(''))
  validations:
    - expression: >-
        params.metadata.?annotations[?'rota.dev/evictable'].orValue('').contains(
        '\n' + variables.node + ' ' + request.namespace + '/' + request.name + ' ' + variables.uid + '\n')
      message: The coordinator has not listed this pod for the agent's node.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-eviction-node
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
    - name: is-the-evicted-pod
      expression: params.metadata.name == request.name
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchLabels: {rota.dev/drain: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  variables:
    - name: node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
  validations:
    - expression: params.spec.?nodeName.orValue('') == variables.node
      message: A Rota agent may evict only the pods of its own node.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-node
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  variables:
    - name: node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: specBefore
      expression: dyn(oldObject).?spec.orValue({})
    - name: specChanged
      expression: >-
        variables.spec.filter(k, !(k in variables.specBefore) || variables.spec[k] != variables.specBefore[k])
        + variables.specBefore.filter(k, !(k in variables.spec))
    - name: metadata
      expression: dyn(object).?metadata.orValue({})
    - name: metadataBefore
      expression: dyn(oldObject).?metadata.orValue({})
    - name: metadataChanged
      expression: >-
        variables.metadata.filter(k, !(k in variables.metadataBefore) || variables.metadata[k] != variables.metadataBefore[k])
        + variables.metadataBefore.filter(k, !(k in variables.metadata))
    - name: labels
      expression: dyn(object).?metadata.?labels.orValue({})
    - name: labelsBefore
      expression: dyn(oldObject).?metadata.?labels.orValue({})
    - name: labelsChanged
      expression: >-
        variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
        + variables.labelsBefore.filter(k, !(k in variables.labels))
    - name: annotations
      expression: dyn(object).?metadata.?annotations.orValue({})
    - name: annotationsBefore
      expression: dyn(oldObject).?metadata.?annotations.orValue({})
    - name: annotationsChanged
      expression: >-
        variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
        + variables.annotationsBefore.filter(k, !(k in variables.annotations))
  validations:
    - expression: request.name == variables.node
      message: A Rota agent may write only its own Node.
    - expression: variables.specChanged.all(k, k == 'unschedulable')
      message: A Rota agent may change nothing in its Node's spec but the cordon.
    - expression: >-
        variables.labelsChanged.all(k,
        k in ['rota.dev/phase', 'node.kubernetes.io/exclude-from-external-load-balancers', 'remediation.medik8s.io/exclude-from-remediation']
        || k.startsWith('flatcar-linux-update.v1.flatcar-linux.net/'))
      message: A Rota agent may change only Rota's own labels on its Node.
    - expression: >-
        variables.annotationsChanged.all(k, k != 'flatcar-linux-update.v1.flatcar-linux.net/reboot-paused' && (
        k in ['rota.dev/marks', 'rota.dev/fluo', 'rota.dev/status-refused', 'cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt']
        || k.startsWith('flatcar-linux-update.v1.flatcar-linux.net/')
        || (!(k in variables.annotations) && k != 'rota.dev/hold' && !k.matches('^([^/]*[.])?(kubernetes|k8s)[.]io/'))))
      message: A Rota agent may only set Rota's own annotations on its Node, and clear the answers to hooks.
    - expression: variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation'])
      message: Rota may not change an object's owners or finalizers.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-nodereboot
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
  matchConstraints:
    resourceRules:
      - {apiGroups: [rota.dev], apiVersions: ["*"], resources: [nodereboots, nodereboots/status], operations: [CREATE, UPDATE]}
  variables:
    - name: node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
    - name: status
      expression: dyn(object).?status.orValue({})
    - name: statusBefore
      expression: dyn(oldObject).?status.orValue({})
    - name: statusChanged
      expression: >-
        variables.status.filter(k, !(k in variables.statusBefore) || variables.status[k] != variables.statusBefore[k])
        + variables.statusBefore.filter(k, !(k in variables.status))
  validations:
    - expression: object.metadata.name == variables.node
      message: A Rota agent may write only its own NodeReboot.
    - expression: >-
        request.operation == 'CREATE' || !variables.statusChanged.exists(k,
        k in ['offer', 'waitReasons', 'waitingFor', 'assignment', 'missedOffer', 'delayedSince', 'shortSince'])
      message: A Rota agent may not change the coordinator's part of its NodeReboot.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-pod
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  variables:
    - name: node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: specBefore
      expression: dyn(oldObject).?spec.orValue({})
    - name: specChanged
      expression: >-
        variables.spec.filter(k, !(k in variables.specBefore) || variables.spec[k] != variables.specBefore[k])
        + variables.specBefore.filter(k, !(k in variables.spec))
    - name: metadata
      expression: dyn(object).?metadata.orValue({})
    - name: metadataBefore
      expression: dyn(oldObject).?metadata.orValue({})
    - name: metadataChanged
      expression: >-
        variables.metadata.filter(k, !(k in variables.metadataBefore) || variables.metadata[k] != variables.metadataBefore[k])
        + variables.metadataBefore.filter(k, !(k in variables.metadata))
    - name: labels
      expression: dyn(object).?metadata.?labels.orValue({})
    - name: labelsBefore
      expression: dyn(oldObject).?metadata.?labels.orValue({})
    - name: labelsChanged
      expression: >-
        variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
        + variables.labelsBefore.filter(k, !(k in variables.labels))
    - name: annotations
      expression: dyn(object).?metadata.?annotations.orValue({})
    - name: annotationsBefore
      expression: dyn(oldObject).?metadata.?annotations.orValue({})
    - name: annotationsChanged
      expression: >-
        variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
        + variables.annotationsBefore.filter(k, !(k in variables.annotations))
    - name: argo
      expression: "{'argocd.argoproj.io/sync-options': 'Prune=false', 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous'}"
    - name: endsSurge
      expression: >-
        'rota.dev/detached' in variables.annotationsBefore && !('rota.dev/detached' in variables.annotations)
        && variables.annotationsChanged.all(k, k == 'rota.dev/detached' || k in variables.argo && k in variables.annotationsBefore
        && variables.annotationsBefore[k] == variables.argo[k] + (k in variables.annotations ? ',' + variables.annotations[k] : ''))
    - name: recordsSurge
      expression: >-
        'rota.dev/detached' in variables.annotations && !('rota.dev/detached' in variables.annotationsBefore)
        && variables.annotationsChanged.all(k, k == 'rota.dev/detached' || k in variables.argo && k in variables.annotations
        && variables.annotations[k] == variables.argo[k] + (k in variables.annotationsBefore ? ',' + variables.annotationsBefore[k] : ''))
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
    # A surge: a ReplicaSet's pod loses its hash, and gains the record of both, in a form that can name no others.
    - name: detaches
      expression: >-
        variables.labelsChanged == ['pod-template-hash'] && !('pod-template-hash' in variables.labels)
        && variables.recordsSurge
        && variables.annotations['rota.dev/detached'].startsWith('{"hash":"' + variables.labelsBefore['pod-template-hash'] + '",')
        && variables.annotations['rota.dev/detached'].matches(
        r'^[{]"hash":"[^"\\]*","replicaSet":[{]"name":"[^"\\]*","uid":"[^"\\]*"[}],"deployment":[{]"name":"[^"\\]*","uid":"[^"\\]*"[}],"turn":"[^"\\]*","at":"[^"\\]*"(,"serving":[0-9]+)?(,"unprunable":true)?[}]$')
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
        k in ['rota.dev/phase', 'rota.dev/asked'] || k != 'rota.dev/detached' && (!(k in variables.annotations) && k != 'rota.dev/hold' && !k.matches('^([^/]*[.])?(kubernetes|k8s)[.]io/')))
      message: A Rota agent may only ask a pod's hooks, and clear their answers.
    - expression: >-
        variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation']
        || k == 'ownerReferences' && variables.regainsOwner)
      message: Rota may not change a pod's owners or finalizers, except to give a detached pod its ReplicaSet back.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-agent-slot
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-agent'
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [UPDATE]}
  variables:
    - name: node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['(no node)'])[0]
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: specBefore
      expression: dyn(oldObject).?spec.orValue({})
    - name: specChanged
      expression: >-
        variables.spec.filter(k, !(k in variables.specBefore) || variables.spec[k] != variables.specBefore[k])
        + variables.specBefore.filter(k, !(k in variables.spec))
    - name: metadata
      expression: dyn(object).?metadata.orValue({})
    - name: metadataBefore
      expression: dyn(oldObject).?metadata.orValue({})
    - name: metadataChanged
      expression: >-
        variables.metadata.filter(k, !(k in variables.metadataBefore) || variables.metadata[k] != variables.metadataBefore[k])
        + variables.metadataBefore.filter(k, !(k in variables.metadata))
    - name: labels
      expression: dyn(object).?metadata.?labels.orValue({})
    - name: labelsBefore
      expression: dyn(oldObject).?metadata.?labels.orValue({})
    - name: labelsChanged
      expression: >-
        variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
        + variables.labelsBefore.filter(k, !(k in variables.labels))
    - name: annotations
      expression: dyn(object).?metadata.?annotations.orValue({})
    - name: annotationsBefore
      expression: dyn(oldObject).?metadata.?annotations.orValue({})
    - name: annotationsChanged
      expression: >-
        variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
        + variables.annotationsBefore.filter(k, !(k in variables.annotations))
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
    - expression: variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation'])
      message: Rota may not change an object's owners or finalizers.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-coordinator-eviction
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-coordinator'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: >-
        dyn(object).metadata.?labels[?'rota.dev/drain'].orValue('') == 'stray'
        && dyn(object).?deleteOptions.orValue({}).all(k, k in ['preconditions', 'kind', 'apiVersion'])
      message: An Eviction by Rota's coordinator must carry the label rota.dev/drain=stray, and leave the pod its grace period.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-coordinator-eviction-stray
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-coordinator'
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-coordinator-node
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-coordinator'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  variables:
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: specBefore
      expression: dyn(oldObject).?spec.orValue({})
    - name: specChanged
      expression: >-
        variables.spec.filter(k, !(k in variables.specBefore) || variables.spec[k] != variables.specBefore[k])
        + variables.specBefore.filter(k, !(k in variables.spec))
    - name: metadata
      expression: dyn(object).?metadata.orValue({})
    - name: metadataBefore
      expression: dyn(oldObject).?metadata.orValue({})
    - name: metadataChanged
      expression: >-
        variables.metadata.filter(k, !(k in variables.metadataBefore) || variables.metadata[k] != variables.metadataBefore[k])
        + variables.metadataBefore.filter(k, !(k in variables.metadata))
    - name: labels
      expression: dyn(object).?metadata.?labels.orValue({})
    - name: labelsBefore
      expression: dyn(oldObject).?metadata.?labels.orValue({})
    - name: labelsChanged
      expression: >-
        variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
        + variables.labelsBefore.filter(k, !(k in variables.labels))
    - name: annotations
      expression: dyn(object).?metadata.?annotations.orValue({})
    - name: annotationsBefore
      expression: dyn(oldObject).?metadata.?annotations.orValue({})
    - name: annotationsChanged
      expression: >-
        variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
        + variables.annotationsBefore.filter(k, !(k in variables.annotations))
    - name: ownTaints
      expression: >-
        ['rota.dev/reboot-pending', 'rota.dev/unproven-1', 'rota.dev/unproven-2', 'rota.dev/unproven-3', 'rota.dev/unproven-4']
    - name: allowsRemediation
      expression: >-
        variables.labelsChanged == ['remediation.medik8s.io/exclude-from-remediation'] && !('remediation.medik8s.io/exclude-from-remediation' in variables.labels)
        && variables.annotationsChanged == ['rota.dev/marks']
        && variables.annotationsBefore[?'rota.dev/marks'].orValue('').contains('remediation.medik8s.io/exclude-from-remediation')
  validations:
    - expression: >-
        variables.specChanged.all(k, k == 'taints')
        && (size(variables.labelsChanged) + size(variables.annotationsChanged) == 0 || variables.allowsRemediation)
        && object.spec.?taints.orValue([]).filter(t, !(t.key in variables.ownTaints) || t.effect != 'PreferNoSchedule')
        == oldObject.spec.?taints.orValue([]).filter(t, !(t.key in variables.ownTaints) || t.effect != 'PreferNoSchedule')
      message: Rota's coordinator may change nothing on a Node but its PreferNoSchedule taints, rota.dev/reboot-pending and rota.dev/unproven-1 to 4, and may take off the medik8s label that a turn has set.
    - expression: variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation'])
      message: Rota may not change an object's owners or finalizers.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-coordinator-placeholder
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-coordinator'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
    - {name: metadata, expression: dyn(object).metadata}
    - {name: spec, expression: dyn(object).spec}
    - {name: container, expression: "dyn(object).spec.containers[0]"}
  validations:
    - expression: >-
        request.namespace == 'rota-spare'
        && variables.metadata.?annotations[?'rota.dev/spare-for'].hasValue()
        && !has(variables.metadata.finalizers) && !has(variables.metadata.ownerReferences)
      message: Rota's coordinator may create only placeholders, in rota-spare, with no owner or finalizer.
    - expression: size(variables.spec.containers) == 1 && variables.container.image == 'registry.k8s.io/pause:3.10'
      message: A placeholder has one container, of the image registry.k8s.io/pause:3.10, which is the chart's spare.image.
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rota-coordinator-pod
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-rota
      expression: request.userInfo.username == 'system:serviceaccount:rota-system:rota-coordinator'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  variables:
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: specBefore
      expression: dyn(oldObject).?spec.orValue({})
    - name: specChanged
      expression: >-
        variables.spec.filter(k, !(k in variables.specBefore) || variables.spec[k] != variables.specBefore[k])
        + variables.specBefore.filter(k, !(k in variables.spec))
    - name: metadata
      expression: dyn(object).?metadata.orValue({})
    - name: metadataBefore
      expression: dyn(oldObject).?metadata.orValue({})
    - name: metadataChanged
      expression: >-
        variables.metadata.filter(k, !(k in variables.metadataBefore) || variables.metadata[k] != variables.metadataBefore[k])
        + variables.metadataBefore.filter(k, !(k in variables.metadata))
    - name: labels
      expression: dyn(object).?metadata.?labels.orValue({})
    - name: labelsBefore
      expression: dyn(oldObject).?metadata.?labels.orValue({})
    - name: labelsChanged
      expression: >-
        variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
        + variables.labelsBefore.filter(k, !(k in variables.labels))
    - name: annotations
      expression: dyn(object).?metadata.?annotations.orValue({})
    - name: annotationsBefore
      expression: dyn(oldObject).?metadata.?annotations.orValue({})
    - name: annotationsChanged
      expression: >-
        variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
        + variables.annotationsBefore.filter(k, !(k in variables.annotations))
    - name: argo
      expression: "{'argocd.argoproj.io/sync-options': 'Prune=false', 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous'}"
    - name: endsSurge
      expression: >-
        'rota.dev/detached' in variables.annotationsBefore && !('rota.dev/detached' in variables.annotations)
        && variables.annotationsChanged.all(k, k == 'rota.dev/detached' || k in variables.argo && k in variables.annotationsBefore
        && variables.annotationsBefore[k] == variables.argo[k] + (k in variables.annotations ? ',' + variables.annotations[k] : ''))
    - name: recordsSurge
      expression: >-
        'rota.dev/detached' in variables.annotations && !('rota.dev/detached' in variables.annotationsBefore)
        && variables.annotationsChanged.all(k, k == 'rota.dev/detached' || k in variables.argo && k in variables.annotations
        && variables.annotations[k] == variables.argo[k] + (k in variables.annotationsBefore ? ',' + variables.annotationsBefore[k] : ''))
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
  validations:
    - expression: >-
        size(variables.specChanged) == 0
        && variables.endsSurge
        && variables.labelsChanged.all(k, k == 'pod-template-hash' && !(k in variables.labelsBefore)
        && variables.annotationsBefore['rota.dev/detached'].contains('"hash":"' + variables.labels[k] + '"'))
      message: Rota's coordinator may only give a detached pod the pod-template-hash that rota.dev/detached records.
    - expression: >-
        variables.metadataChanged.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation']
        || k == 'ownerReferences' && variables.regainsOwner)
      message: Rota may not change a pod's owners or finalizers, except to give a detached pod its ReplicaSet back.
---
# The API server drops a mistyped field unless the client asks it not to. So the CRD keeps such fields, and this
# refuses them, whoever the client is.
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
# An Eviction does not name the pod's node, so another policy must look that up. This one makes the agent choose which, by a label.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-eviction
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-eviction
  validationActions: [Deny]
---
# This one is evaluated once, against the coordinator's list of the node's pods. A pod with that UID can never move.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-eviction-listed
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-eviction-listed
  validationActions: [Deny]
  paramRef:
    name: rota-evictions
    namespace: rota-system
    parameterNotFoundAction: Deny
---
# This one is evaluated for every pod of the namespace. It selects on the label, so that nobody else's Evictions pay for that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-eviction-node
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-eviction-node
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-node
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-nodereboot
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-nodereboot
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-pod
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-pod
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-agent-slot
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: agent
spec:
  policyName: rota-agent-slot
  validationActions: [Deny]
---
# As for the agent, one policy demands a label on the Eviction, and one that selects on the label looks the pod up.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-coordinator-eviction
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  policyName: rota-coordinator-eviction
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-coordinator-eviction-stray
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  policyName: rota-coordinator-eviction-stray
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-coordinator-node
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  policyName: rota-coordinator-node
  validationActions: [Deny]
---
# The rules list the fields that may be set, so one that Kubernetes adds later is refused too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-coordinator-placeholder
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  policyName: rota-coordinator-placeholder
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rota-coordinator-pod
  labels:
    app.kubernetes.io/name: rota
    app.kubernetes.io/component: coordinator
spec:
  policyName: rota-coordinator-pod
  validationActions: [Deny]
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
