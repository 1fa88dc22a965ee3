# Generated from shared/api by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rebootpolicies.rota.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rota.dev
  scope: Cluster
  names:
    kind: RebootPolicy
    plural: rebootpolicies
    singular: rebootpolicy
    categories:
      - rota
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          description: When and how fast a set of nodes may reboot.
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              properties:
                nodeSelector:
                  description: "The nodes it applies to. Default: every node."
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                        nullable: true
                    matchExpressions:
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                          values:
                            maxItems: 5000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: must have values with In and NotIn, and none with Exists and DoesNotExist
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                priority:
                  description: "The highest that selects a node wins. Ties go by name. Default: 0."
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                maxUnavailable:
                  description: "Nodes that may be in a turn, NotReady or cordoned at once. A percentage rounds down, to at least 1. With 0, no turn starts. Default: 1."
                  x-kubernetes-int-or-string: true
                  pattern: ^([0-9]{1,9}|(100|[1-9]?[0-9])%)$
                  x-kubernetes-validations:
                    - rule: "type(self) in [string] && self.endsWith('%') ? self == '100%' || size(self) < 4 : int(self) >= 0"
                      message: must be a count of 0 or more, or a percentage from "0%" to "100%"
                  maxLength: 16
                maxStalled:
                  description: "With more stalled turns than this, the policy starts no turn. Default: 0."
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                topologyKey:
                  description: A Node label. Only one of its values reboots at a time.
                  type: string
                  maxLength: 317
                  x-kubernetes-validations:
                    - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                      message: must be a label key
                minInterval:
                  description: "No turn starts this soon after the policy's last completed turn. Default: 0s."
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                      message: must be a duration with a unit, such as 90s, 1h30m or 7d
                maxUptime:
                  description: A node that has been up for longer needs a reboot.
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                      message: must be a duration with a unit, such as 90s, 1h30m or 7d
                deadline:
                  description: A node that has needed a reboot this long goes first, as if under `--ignore holds,hooks,workloads`.
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                      message: must be a duration with a unit, such as 90s, 1h30m or 7d
                windows:
                  description: When turns may run. With none, always.
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      days:
                        description: "The days on which it opens. Default: every day."
                        minItems: 1
                        maxItems: 14
                        type: array
                        items:
                          type: string
                          maxLength: 64
                          x-kubernetes-validations:
                            - rule: self.matches(r'^([Mm]on(day)?|[Tt]ue(s|sday)?|[Ww]ed(nesday)?|[Tt]hu(rs?|rsday)?|[Ff]ri(day)?|[Ss]at(urday)?|[Ss]un(day)?|MON|TUE|WED|THU|FRI|SAT|SUN)(-([Mm]on(day)?|[Tt]ue(s|sday)?|[Ww]ed(nesday)?|[Tt]hu(rs?|rsday)?|[Ff]ri(day)?|[Ss]at(urday)?|[Ss]un(day)?|MON|TUE|WED|THU|FRI|SAT|SUN))?$')
                              message: must be a day or a range of days, such as Sat or Mon-Fri
                      start:
                        description: When it opens, in local time.
                        type: string
                        maxLength: 64
                        x-kubernetes-validations:
                          - rule: self.matches(r'^([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-5][0-9])?$')
                            message: must be a time from 0:00 to 23:59
                      schedule:
                        description: A five-field cron expression, in place of `days` and `start`.
                        type: string
                        maxLength: 128
                      duration:
                        type: string
                        maxLength: 64
                        description: How long it stays open, in elapsed time.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                            message: must be a duration with a unit, such as 90s, 1h30m or 7d
                      timeZone:
                        description: "An IANA name, such as `Europe/Berlin`. Default: UTC."
                        type: string
                        maxLength: 64
                      maxUnavailable:
                        description: Replaces the policy's while open. The strictest open window applies.
                        x-kubernetes-int-or-string: true
                        pattern: ^([0-9]{1,9}|(100|[1-9]?[0-9])%)$
                        x-kubernetes-validations:
                          - rule: "type(self) in [string] && self.endsWith('%') ? self == '100%' || size(self) < 4 : int(self) >= 0"
                            message: must be a count of 0 or more, or a percentage from "0%" to "100%"
                        maxLength: 16
                    required:
                      - duration
                    x-kubernetes-validations:
                      - rule: has(self.start) != has(self.schedule)
                        message: must have exactly one of start and schedule
                    x-kubernetes-preserve-unknown-fields: true
                windowOverrunPolicy:
                  description: "What happens to a turn that has not rebooted when its window closes or a freeze begins. Default: Abort."
                  type: string
                  enum:
                    - Abort
                    - Finish
                freezes:
                  description: Days on which no turn starts, whatever the windows say.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      firstDay:
                        type: string
                        maxLength: 64
                        description: The first frozen day.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$')
                            message: must be a date such as 2026-12-20
                      lastDay:
                        type: string
                        maxLength: 64
                        description: The last frozen day, included.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$')
                            message: must be a date such as 2026-12-20
                      timeZone:
                        description: "An IANA name, such as `Europe/Berlin`. Default: UTC."
                        type: string
                        maxLength: 64
                    required:
                      - firstDay
                      - lastDay
                    x-kubernetes-preserve-unknown-fields: true
                after:
                  description: A version waits until it has run elsewhere.
                  type: object
                  properties:
                    policy:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The policy that goes first.
                    delay:
                      description: "How long all its nodes must have run the version, or a later one. Default: 0s."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                  required:
                    - policy
                  x-kubernetes-preserve-unknown-fields: true
                cordonedNodes:
                  description: "With `Wait`, a node that someone else has cordoned gets no turn. Maintenance ignores this. Default: Wait."
                  type: string
                  enum:
                    - Reboot
                    - Wait
                versions:
                  description: A node whose staged version these rule out does not reboot at all.
                  type: object
                  properties:
                    deny:
                      description: Versions in quotes. `"4230.2"` stands for every 4230.2.x.
                      maxItems: 128
                      type: array
                      items:
                        type: string
                        maxLength: 64
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[0-9A-Za-z]([-+._~0-9A-Za-z]*[0-9A-Za-z])?$')
                            message: must be a version in quotes, such as "4230.2.1"
                    upTo:
                      description: The newest version that may run, in quotes.
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[0-9A-Za-z]([-+._~0-9A-Za-z]*[0-9A-Za-z])?$')
                          message: must be a version in quotes, such as "4230.2.1"
                  x-kubernetes-preserve-unknown-fields: true
                taintPolicy:
                  description: "When waiting nodes get the soft taint. `WhileRolling`: unless paused, halted, stalled, frozen or outside a window, and never on Karpenter's nodes. Default: WhileRolling."
                  type: string
                  enum:
                    - WhileRolling
                    - Always
                    - Never
                hooks:
                  description: What must answer at each point of a turn.
                  type: object
                  properties:
                    beforeReboot:
                      description: Before the cordon.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          annotation:
                            description: 'A Node annotation. `"true"` answers the hook, and `"failed: why"` fails it.'
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                message: must be an annotation key, such as example.com/ready
                              - rule: "!self.matches('^(([^/]*[.])?(kubernetes|k8s)[.]io|rota[.]dev)/')"
                                message: must be outside kubernetes.io, k8s.io and rota.dev, because Rota clears it
                          exec:
                            description: The name of a file in the agent's `--hooks-dir`.
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                                message: must be the name of a file in the hooks folder, without a path
                          timeout:
                            description: "How long it may take. Default: 30m."
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                                message: must be a duration with a unit, such as 90s, 1h30m or 7d
                          timeoutPolicy:
                            description: "At the timeout, `Fail` aborts before the reboot and stalls after it. Default: Fail."
                            type: string
                            enum:
                              - Fail
                              - Continue
                        x-kubernetes-validations:
                          - rule: has(self.annotation) != has(self.exec)
                            message: must have exactly one of annotation and exec
                        x-kubernetes-preserve-unknown-fields: true
                    afterDrain:
                      description: On the drained node, just before the reboot.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          annotation:
                            description: 'A Node annotation. `"true"` answers the hook, and `"failed: why"` fails it.'
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                message: must be an annotation key, such as example.com/ready
                              - rule: "!self.matches('^(([^/]*[.])?(kubernetes|k8s)[.]io|rota[.]dev)/')"
                                message: must be outside kubernetes.io, k8s.io and rota.dev, because Rota clears it
                          exec:
                            description: The name of a file in the agent's `--hooks-dir`.
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                                message: must be the name of a file in the hooks folder, without a path
                          timeout:
                            description: "How long it may take. Default: 30m."
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                                message: must be a duration with a unit, such as 90s, 1h30m or 7d
                          timeoutPolicy:
                            description: "At the timeout, `Fail` aborts before the reboot and stalls after it. Default: Fail."
                            type: string
                            enum:
                              - Fail
                              - Continue
                        x-kubernetes-validations:
                          - rule: has(self.annotation) != has(self.exec)
                            message: must have exactly one of annotation and exec
                        x-kubernetes-preserve-unknown-fields: true
                    afterReboot:
                      description: Once the node is Ready on its new boot, still cordoned.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          annotation:
                            description: 'A Node annotation. `"true"` answers the hook, and `"failed: why"` fails it.'
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                message: must be an annotation key, such as example.com/ready
                              - rule: "!self.matches('^(([^/]*[.])?(kubernetes|k8s)[.]io|rota[.]dev)/')"
                                message: must be outside kubernetes.io, k8s.io and rota.dev, because Rota clears it
                          exec:
                            description: The name of a file in the agent's `--hooks-dir`.
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                                message: must be the name of a file in the hooks folder, without a path
                          timeout:
                            description: "How long it may take. Default: 30m."
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                                message: must be a duration with a unit, such as 90s, 1h30m or 7d
                          timeoutPolicy:
                            description: "At the timeout, `Fail` aborts before the reboot and stalls after it. Default: Fail."
                            type: string
                            enum:
                              - Fail
                              - Continue
                        x-kubernetes-validations:
                          - rule: has(self.annotation) != has(self.exec)
                            message: must have exactly one of annotation and exec
                        x-kubernetes-preserve-unknown-fields: true
                    afterUncordon:
                      description: After the uncordon, before the soak.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          annotation:
                            description: 'A Node annotation. `"true"` answers the hook, and `"failed: why"` fails it.'
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                message: must be an annotation key, such as example.com/ready
                              - rule: "!self.matches('^(([^/]*[.])?(kubernetes|k8s)[.]io|rota[.]dev)/')"
                                message: must be outside kubernetes.io, k8s.io and rota.dev, because Rota clears it
                          exec:
                            description: The name of a file in the agent's `--hooks-dir`.
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                                message: must be the name of a file in the hooks folder, without a path
                          timeout:
                            description: "How long it may take. Default: 30m."
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                                message: must be a duration with a unit, such as 90s, 1h30m or 7d
                          timeoutPolicy:
                            description: "At the timeout, `Fail` aborts before the reboot and stalls after it. Default: Fail."
                            type: string
                            enum:
                              - Fail
                              - Continue
                        x-kubernetes-validations:
                          - rule: has(self.annotation) != has(self.exec)
                            message: must have exactly one of annotation and exec
                        x-kubernetes-preserve-unknown-fields: true
                    onAbort:
                      description: When a turn aborts, after its marks are undone.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        properties:
                          annotation:
                            description: 'A Node annotation. `"true"` answers the hook, and `"failed: why"` fails it.'
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                message: must be an annotation key, such as example.com/ready
                              - rule: "!self.matches('^(([^/]*[.])?(kubernetes|k8s)[.]io|rota[.]dev)/')"
                                message: must be outside kubernetes.io, k8s.io and rota.dev, because Rota clears it
                          exec:
                            description: The name of a file in the agent's `--hooks-dir`.
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[A-Za-z0-9_][-A-Za-z0-9_.]*$')
                                message: must be the name of a file in the hooks folder, without a path
                          timeout:
                            description: "How long it may take. Default: 30m."
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                                message: must be a duration with a unit, such as 90s, 1h30m or 7d
                          timeoutPolicy:
                            description: "At the timeout, `Fail` aborts before the reboot and stalls after it. Default: Fail."
                            type: string
                            enum:
                              - Fail
                              - Continue
                        x-kubernetes-validations:
                          - rule: has(self.annotation) != has(self.exec)
                            message: must have exactly one of annotation and exec
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                drain:
                  description: How pods leave.
                  type: object
                  properties:
                    mode:
                      description: "`Skip` cordons, and reboots with the pods in place. Default: Evict."
                      type: string
                      enum:
                        - Evict
                        - Skip
                    timeout:
                      description: "How long pods may take to leave and their volumes to detach. Default: 15m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    timeoutPolicy:
                      description: "At the timeout, `Fail` aborts the turn and `Continue` reboots anyway. Default: Fail."
                      type: string
                      enum:
                        - Fail
                        - Continue
                    unmanagedPods:
                      description: "Pods with no controller, which nothing recreates. Default: Block."
                      type: string
                      enum:
                        - Block
                        - Evict
                    emptyDirPods:
                      description: "Pods that lose an `emptyDir` when evicted. Default: Evict."
                      type: string
                      enum:
                        - Evict
                        - Block
                    skipPodSelector:
                      description: Pods that the drain leaves alone. They go down with the node.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                            nullable: true
                        matchExpressions:
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                              values:
                                maxItems: 5000
                                type: array
                                items:
                                  type: string
                                  maxLength: 63
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: must have values with In and NotIn, and none with Exists and DoesNotExist
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    forceDeleteAfter:
                      description: "Force-delete a pod still Terminating this long past its grace period. Needs `allowReaping`. Default: never."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    excludeFromLoadBalancers:
                      description: "Leave external load balancers while cordoned. Default: false."
                      type: boolean
                    loadBalancerDelay:
                      description: "With `excludeFromLoadBalancers`, the wait between the cordon and the first eviction. Default: 30s."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    waitForJobs:
                      description: "How long to wait after the cordon for pods that run to completion. It does not count against `timeout`. Default: 30m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    spareCapacity:
                      description: "With `Auto`, placeholder pods ask an autoscaler for the room that a drain lacks. Default: Auto."
                      type: string
                      enum:
                        - Auto
                        - Never
                    surge:
                      description: How a Deployment's replacement starts before its pod is evicted.
                      type: object
                      properties:
                        mode:
                          description: "`Never` evicts without a replacement. Default: Auto."
                          type: string
                          enum:
                            - Auto
                            - Never
                        readyTimeout:
                          description: "How long a surge's replacement that has a node may take to be Ready, and one step of a drain. Default: 10m."
                          type: string
                          maxLength: 64
                          x-kubernetes-validations:
                            - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                              message: must be a duration with a unit, such as 90s, 1h30m or 7d
                        noRoomTimeout:
                          description: "How long a replacement may be unschedulable, or refused by a quota. Default: 3m."
                          type: string
                          maxLength: 64
                          x-kubernetes-validations:
                            - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                              message: must be a duration with a unit, such as 90s, 1h30m or 7d
                        noRoomPolicy:
                          description: "Whether a pod with no room elsewhere goes without a replacement. `Reduce`: if its workload's floor allows. `Evict`: always. `Abort`: never, if it needs a surge. Default: Reduce."
                          type: string
                          enum:
                            - Reduce
                            - Evict
                            - Abort
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                reboot:
                  description: How long a node may be away.
                  type: object
                  properties:
                    timeout:
                      description: "From the reboot call until the Node is Ready again. Then the turn stalls. Default: 15m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    lostNodePolicy:
                      description: "What happens to the slot of a Node that is deleted after it may have rebooted. Default: Stall."
                      type: string
                      enum:
                        - Stall
                        - Release
                  x-kubernetes-preserve-unknown-fields: true
                soak:
                  description: How a node proves itself before the next one goes.
                  type: object
                  properties:
                    minDuration:
                      description: "How long the node and its workloads must be healthy without a break. Default: 5m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    timeout:
                      description: "Added to the minimum, this is how long the soak may take. Default: 30m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    timeoutPolicy:
                      description: "At the timeout, `Fail` stalls and `Continue` frees the slot. Default: Fail."
                      type: string
                      enum:
                        - Fail
                        - Continue
                  x-kubernetes-preserve-unknown-fields: true
                pdbReaper:
                  description: PDBs that would block a drain for ever.
                  type: object
                  properties:
                    mode:
                      description: "What to do about a PDB that cannot open. `Relax` and `Delete` need `allowReaping`. Default: Report."
                      type: string
                      enum:
                        - Report
                        - Relax
                        - Delete
                    classes:
                      description: The kinds of PDB to act on.
                      maxItems: 4
                      type: array
                      items:
                        type: string
                        enum:
                          - Misconfigured
                          - CrashLoop
                          - Unready
                          - Overlapping
                    namespaceSelector:
                      description: The namespaces to act in.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                            nullable: true
                        matchExpressions:
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                              values:
                                maxItems: 5000
                                type: array
                                items:
                                  type: string
                                  maxLength: 63
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: must have values with In and NotIn, and none with Exists and DoesNotExist
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    crashLoopRestarts:
                      description: "The restarts after which a pod counts as crash-looping. Default: 5."
                      type: integer
                      minimum: 0
                    unreadyAfter:
                      description: "How long a pod must have been unready to count as `Unready`. Default: 30m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                  x-kubernetes-preserve-unknown-fields: true
                workloadRules:
                  description: The bounds on app teams' annotations.
                  type: object
                  properties:
                    namespaceSelector:
                      description: The namespaces whose annotations and floors count.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                            nullable: true
                        matchExpressions:
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                              operator:
                                type: string
                                enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                              values:
                                maxItems: 5000
                                type: array
                                items:
                                  type: string
                                  maxLength: 63
                            required:
                              - key
                              - operator
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: must have values with In and NotIn, and none with Exists and DoesNotExist
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    maxDelay:
                      description: "How long holds, windows and hooks may keep a node waiting. Default: 7d."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    maxSoak:
                      description: "The most that `rota.dev/min-soak` can ask, and that pods which stop slowly add to `drain.timeout`. Default: 1h."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                    hookTimeout:
                      description: "How long a pod may take to answer its hook. Default: 30m."
                      type: string
                      maxLength: 64
                      x-kubernetes-validations:
                        - rule: self.matches(r'^(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+$')
                          message: must be a duration with a unit, such as 90s, 1h30m or 7d
                  x-kubernetes-preserve-unknown-fields: true
                gates:
                  description: All must pass before a turn starts. An error or an empty match fails.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: Shown in wait reasons.
                      prometheus:
                        description: Asks Prometheus.
                        type: object
                        properties:
                          url:
                            type: string
                            maxLength: 2048
                            description: The server's base URL.
                            x-kubernetes-validations:
                              - rule: self.matches(r'^https?://[^\s]+$')
                                message: must be an http or https URL
                          noAlerts:
                            description: Passes while no firing alert has all these labels.
                            type: object
                            additionalProperties:
                              type: string
                              nullable: true
                          query:
                            description: Passes while it returns samples, none of them 0 or NaN.
                            type: string
                            minLength: 1
                            maxLength: 4096
                          secretName:
                            description: A Secret in Rota's namespace, with any of `token`, `ca.crt` and `url` (the servers that may have the token).
                            type: string
                            minLength: 1
                            maxLength: 253
                        required:
                          - url
                        x-kubernetes-validations:
                          - rule: has(self.noAlerts) != has(self.query)
                            message: must have exactly one of noAlerts and query
                        x-kubernetes-preserve-unknown-fields: true
                      alertmanager:
                        description: Asks Alertmanager.
                        type: object
                        properties:
                          url:
                            type: string
                            maxLength: 2048
                            description: The server's base URL.
                            x-kubernetes-validations:
                              - rule: self.matches(r'^https?://[^\s]+$')
                                message: must be an http or https URL
                          noAlerts:
                            description: "Passes while no alert has all these labels, except silenced and inhibited ones. Default: any alert."
                            type: object
                            additionalProperties:
                              type: string
                              nullable: true
                          secretName:
                            description: A Secret in Rota's namespace, with any of `token`, `ca.crt` and `url` (the servers that may have the token).
                            type: string
                            minLength: 1
                            maxLength: 253
                        required:
                          - url
                        x-kubernetes-preserve-unknown-fields: true
                      resource:
                        description: Reads a field of other objects.
                        type: object
                        properties:
                          apiVersion:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Such as `ceph.rook.io/v1`.
                          kind:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Such as `CephCluster`.
                          namespace:
                            description: "Default: every namespace."
                            type: string
                            minLength: 1
                            maxLength: 253
                          name:
                            description: "Default: every object of the kind."
                            type: string
                            minLength: 1
                            maxLength: 253
                          jsonPath:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: As in kubectl, such as `{.status.ceph.health}`.
                          equals:
                            type: string
                            maxLength: 1024
                            description: What every match on every object must be.
                        required:
                          - apiVersion
                          - kind
                          - jsonPath
                          - equals
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: "(has(self.prometheus) ? 1 : 0) + (has(self.alertmanager) ? 1 : 0) + (has(self.resource) ? 1 : 0) == 1"
                        message: must have exactly one of prometheus, alertmanager and resource
                    x-kubernetes-preserve-unknown-fields: true
                silences:
                  description: Silences a node's alerts in Alertmanager for its turn.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      url:
                        type: string
                        maxLength: 2048
                        description: The server's base URL.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^https?://[^\s]+$')
                            message: must be an http or https URL
                      nodeLabel:
                        description: "The label of an alert that holds its node's name. Default: node."
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[A-Za-z_][A-Za-z0-9_]*$')
                            message: must be the name of an alert's label, such as node
                      matchers:
                        description: Silences only alerts that also have all these labels.
                        type: object
                        additionalProperties:
                          type: string
                          nullable: true
                      secretName:
                        description: A Secret in Rota's namespace, with any of `token`, `ca.crt` and `url` (the servers that may have the token).
                        type: string
                        minLength: 1
                        maxLength: 253
                    required:
                      - url
                    x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                selected:
                  type: integer
                  description: Nodes that this policy governs.
                upToDate:
                  type: integer
                  description: Nodes known to need no reboot.
                waiting:
                  type: integer
                  description: Nodes that need a reboot and have no turn.
                inTurn:
                  type: integer
                  description: Nodes that hold a slot.
                stalled:
                  type: integer
                  description: Of those, the ones that need a person.
                nextWindow:
                  description: When turns may next start, while they may not.
                  type: string
                rollingSince:
                  description: When the present rollout's first turn began.
                  type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: "`Valid` is false, with the field and the fix, while the policy blocks its nodes."
              required:
                - observedGeneration
                - selected
                - upToDate
                - waiting
                - inTurn
                - stalled
                - conditions
          x-kubernetes-preserve-unknown-fields: true
      additionalPrinterColumns:
        - name: Nodes
          jsonPath: .status.selected
          type: integer
        - name: Up to date
          jsonPath: .status.upToDate
          type: integer
        - name: Waiting
          jsonPath: .status.waiting
          type: integer
        - name: In turn
          jsonPath: .status.inTurn
          type: integer
        - name: Stalled
          jsonPath: .status.stalled
          type: integer
        - name: Valid
          jsonPath: .status.conditions[?(@.type=="Valid")].status
          type: string
        - name: Next window
          jsonPath: .status.nextWindow
          type: string
        - name: Problem
          jsonPath: .status.conditions[?(@.type=="Valid")].message
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereboots.rota.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rota.dev
  scope: Cluster
  names:
    kind: NodeReboot
    plural: nodereboots
    singular: nodereboot
    categories:
      - rota
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          description: One node's need for a reboot, its turn and its last few turns.
          properties:
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Idle
                    - Waiting
                    - BeforeReboot
                    - Draining
                    - AfterDrain
                    - Rebooting
                    - Maintenance
                    - AfterReboot
                    - AfterUncordon
                    - Soaking
                    - Aborting
                  description: Agent.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Agent. The coordinator sets `Stalled` for an agent that is down.
                host:
                  type: object
                  properties:
                    bootId:
                      type: string
                    bootedAt:
                      type: string
                      format: date-time
                    os:
                      type: string
                    version:
                      type: string
                    versions:
                      type: array
                      items:
                        type: object
                        properties:
                          version:
                            type: string
                          since:
                            type: string
                            format: date-time
                        required:
                          - version
                          - since
                      description: The last few versions, newest first.
                    seenReady:
                      type: boolean
                      description: The Node has been Ready, so it is no longer joining.
                    hookFiles:
                      description: While a reboot is needed, the files that exec hooks may name.
                      type: array
                      items:
                        type: string
                    agentVersion:
                      type: string
                    agentStartedAt:
                      type: string
                      format: date-time
                    partition:
                      description: The update that Flatcar would boot, even after a reset of update_engine.
                      type: object
                      properties:
                        version:
                          type: string
                        sentinelAt:
                          description: When its staging touched the sentinel file, in Unix milliseconds.
                          type: number
                        unstagedAt:
                          description: When an earlier update was unstaged, likewise.
                          type: number
                    warnings:
                      description: What `rota doctor` says of the machine.
                      type: array
                      items:
                        type: object
                        properties:
                          message:
                            type: string
                          unblockedBy:
                            type: string
                          cause:
                            type: string
                            description: "`RivalOnHost`, `SentinelUnheard`, `ZincatiUnheard` or `VersionUnreadable`."
                        required:
                          - message
                          - unblockedBy
                          - cause
                    features:
                      description: No longer read.
                      type: array
                      items:
                        type: string
                  required:
                    - bootId
                    - bootedAt
                    - versions
                    - seenReady
                    - agentVersion
                    - agentStartedAt
                  description: Agent. The machine, as of its present boot.
                need:
                  type: object
                  properties:
                    since:
                      type: string
                      format: date-time
                    rebootNeededSince:
                      description: When the node first needed this reboot, if that is not `since`.
                      type: string
                      format: date-time
                    sources:
                      type: array
                      items:
                        type: string
                        enum:
                          - update-engine
                          - fleetlock
                          - sentinel
                          - request
                          - max-uptime
                          - fluo
                          - maintenance
                    targetVersion:
                      description: The staged version, if it is known.
                      type: string
                    update:
                      description: Set if the reboot would boot an update, of a known version or not.
                      type: object
                      properties:
                        since:
                          type: string
                          format: date-time
                          description: When the need for it arose.
                        changedAt:
                          type: string
                          format: date-time
                          description: When it last may have become another, as by a write to the sentinel file.
                        sentinelAt:
                          description: The sentinel file's own time, in Unix milliseconds.
                          type: number
                        bySentinel:
                          description: Only a sentinel file tells of it, so no version names it.
                          type: boolean
                      required:
                        - since
                        - changedAt
                    bootsUpdate:
                      description: The reboot would boot an update, though no updater asks for it.
                      type: boolean
                    requestedBy:
                      description: Who asked with `rota request` or `rota maintain`.
                      type: string
                    reason:
                      description: Why they did.
                      type: string
                    maintenance:
                      description: The reason in `rota.dev/maintenance`.
                      type: string
                    request:
                      description: The value of `rota.dev/reboot-requested` that is still to serve.
                      type: string
                  required:
                    - since
                    - sources
                  description: Agent. Why the node needs a reboot.
                servedNeeds:
                  type: array
                  items:
                    type: object
                    properties:
                      neededSince:
                        type: string
                        format: date-time
                      rebootedAt:
                        type: string
                        format: date-time
                      update:
                        type: boolean
                        description: It was for an update, and not only for a request or the uptime.
                      fromVersion:
                        type: string
                      version:
                        description: The version that it booted.
                        type: string
                      estimated:
                        description: Rota 0.1.0 did not store the need, so this is its first turn's start.
                        type: boolean
                    required:
                      - neededSince
                      - rebootedAt
                      - update
                  description: Agent. The last need that got its reboot, and the last update that did.
                lapsedUpdate:
                  type: object
                  properties:
                    neededSince:
                      type: string
                      format: date-time
                    version:
                      type: string
                    at:
                      type: string
                      format: date-time
                    rebooted:
                      description: The node rebooted, and came back on its old version.
                      type: boolean
                  required:
                    - neededSince
                    - at
                  description: Agent. An update that is no longer staged, and was never booted.
                servedRequest:
                  type: string
                  description: Agent. The last value of `rota.dev/reboot-requested` that got its reboot.
                obstacles:
                  type: array
                  items:
                    type: object
                    properties:
                      code:
                        type: string
                        enum:
                          - NoPolicy
                          - InvalidPolicy
                          - Paused
                          - Halted
                          - Stalled
                          - Frozen
                          - OutsideWindow
                          - Held
                          - NoBudget
                          - OtherTopology
                          - MinInterval
                          - Canary
                          - After
                          - Version
                          - Gate
                          - DrainBlocked
                          - WorkloadDegraded
                          - NoRoom
                          - Inhibited
                          - RivalActive
                          - BackOff
                        description: "Stable: alerts may match on it."
                      cause:
                        description: Finer than the code, and as stable. The reference of wait reasons lists them.
                        type: string
                      subject:
                        type: string
                        description: The object behind it.
                      message:
                        type: string
                      unblockedBy:
                        type: string
                      until:
                        description: When it ends by itself, if that is known.
                        type: string
                        format: date-time
                    required:
                      - code
                      - subject
                      - message
                      - unblockedBy
                  description: Agent. Reasons to wait that only the node can see.
                unclearedReboots:
                  type: integer
                  description: Agent. Reboots in a row that did not clear the need.
                backOff:
                  type: object
                  properties:
                    attempts:
                      type: integer
                    interruptions:
                      description: Of those, the ones that a pause, a window or the like ended.
                      type: integer
                    until:
                      type: string
                      format: date-time
                    message:
                      type: string
                    policyRevision:
                      type: string
                    workloadSince:
                      description: When an app team's rule first aborted a turn.
                      type: string
                      format: date-time
                  required:
                    - attempts
                    - until
                    - message
                    - policyRevision
                  description: Agent. Set by an aborted turn. Editing the policy or a new request ends it.
                surgeFailures:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                      name:
                        type: string
                        description: The workload's.
                      kind:
                        description: Set if it was a step's replacement that failed, and not a surge's.
                        type: string
                      uid:
                        type: string
                      generation:
                        type: integer
                        description: The failure counts until the workload has another.
                      failure:
                        type: string
                        enum:
                          - NotReady
                          - NoRoom
                          - Refused
                        description: What became of the replacement.
                      isDetachRefused:
                        description: What was refused was the removal of the label, and not a new pod.
                        type: boolean
                      pdb:
                        description: The PDB that required the surge, as namespace/name.
                        type: string
                      message:
                        type: string
                        description: What the replacement, the scheduler or the API server said.
                      since:
                        type: string
                        format: date-time
                    required:
                      - namespace
                      - name
                      - uid
                      - generation
                      - failure
                      - message
                      - since
                  description: Agent. The surges that aborted its turns, one for each Deployment.
                turn:
                  type: object
                  properties:
                    id:
                      type: string
                    slot:
                      type: string
                    policy:
                      type: string
                    policyRevision:
                      type: string
                    policySpec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: The policy as it was when the node got its turn.
                    phase:
                      type: string
                      enum:
                        - BeforeReboot
                        - Draining
                        - AfterDrain
                        - Rebooting
                        - Maintenance
                        - AfterReboot
                        - AfterUncordon
                        - Soaking
                        - Aborting
                    timeline:
                      type: array
                      items:
                        type: object
                        properties:
                          phase:
                            type: string
                            enum:
                              - BeforeReboot
                              - Draining
                              - AfterDrain
                              - Rebooting
                              - Maintenance
                              - AfterReboot
                              - AfterUncordon
                              - Soaking
                              - Aborting
                          at:
                            type: string
                            format: date-time
                        required:
                          - phase
                          - at
                      description: Each phase so far. The last is the present one.
                    grantedAt:
                      description: By the coordinator's clock, if that was ahead of the agent's.
                      type: string
                      format: date-time
                    bootId:
                      type: string
                      description: The boot that the turn began on.
                    newBootId:
                      type: string
                    os:
                      type: string
                    fromVersion:
                      type: string
                    targetVersion:
                      type: string
                    toVersion:
                      description: The version of the new boot.
                      type: string
                    update:
                      description: Set if the turn is for an update.
                      type: object
                      properties:
                        since:
                          type: string
                          format: date-time
                          description: When the need for it arose.
                        changedAt:
                          type: string
                          format: date-time
                          description: When it last may have become another, as by a write to the sentinel file.
                        sentinelAt:
                          description: The sentinel file's own time, in Unix milliseconds.
                          type: number
                        bySentinel:
                          description: Only a sentinel file tells of it, so no version names it.
                          type: boolean
                      required:
                        - since
                        - changedAt
                    staged:
                      type: boolean
                      description: The reboot is to boot an update, so the same version afterwards is a rollback.
                    request:
                      description: The request that the reboot serves.
                      type: string
                    requestedBy:
                      type: string
                    reason:
                      type: string
                    maintenance:
                      description: "Set for a maintenance turn: its reason."
                      type: string
                    byZincati:
                      description: Zincati reboots the node, not the agent.
                      type: boolean
                    rolledBack:
                      type: boolean
                    baseline:
                      type: object
                      properties:
                        workloads:
                          type: array
                          items:
                            type: object
                            properties:
                              apiVersion:
                                type: string
                              kind:
                                type: string
                              namespace:
                                type: string
                              name:
                                type: string
                              uid:
                                type: string
                              selector:
                                description: Narrows the watch on its pods.
                                type: string
                              ready:
                                type: integer
                                description: Its Ready pods in the whole cluster before the turn.
                              pods:
                                type: array
                                items:
                                  type: string
                                description: Its Ready pods on this node before the turn.
                              afterUncordonHooks:
                                type: boolean
                              unready:
                                description: Its pods on this node that had only just stopped being Ready.
                                type: array
                                items:
                                  type: string
                              bystanders:
                                description: Its pods before any was displaced. None of them is a successor.
                                type: object
                                properties:
                                  before:
                                    type: string
                                    format: date-time
                                    description: Every pod that was created before this.
                                  recent:
                                    type: array
                                    items:
                                      type: string
                                    description: Digests of the UIDs of the others.
                                required:
                                  - before
                                  - recent
                              wasReplaced:
                                description: "For an owner that cannot be read: a successor has been seen."
                                type: boolean
                              generation:
                                type: integer
                              template:
                                type: string
                                description: A digest of its pod template.
                              readyTemplates:
                                type: array
                                items:
                                  type: string
                                description: The revisions that had a Ready pod.
                              failingTemplates:
                                type: array
                                items:
                                  type: string
                                description: The revisions that were already failing.
                              startsIn:
                                type: number
                                description: How long its quickest pod took to get Ready, in milliseconds.
                              minSoak:
                                type: number
                                description: Its `rota.dev/min-soak`. Only 0.1.0 wrote it.
                            required:
                              - apiVersion
                              - kind
                              - namespace
                              - name
                              - uid
                              - ready
                              - pods
                        residents:
                          type: array
                          items:
                            type: object
                            properties:
                              namespace:
                                type: string
                              name:
                                type: string
                              daemonSet:
                                description: Unset for a static pod.
                                type: object
                                properties:
                                  name:
                                    type: string
                                  uid:
                                    type: string
                                required:
                                  - name
                                  - uid
                              critical:
                                description: The uncordon waits for it.
                                type: boolean
                              generation:
                                type: integer
                              template:
                                type: string
                                description: A digest of its pod template.
                              readyTemplates:
                                type: array
                                items:
                                  type: string
                                description: The revisions that had a Ready pod.
                              failingTemplates:
                                type: array
                                items:
                                  type: string
                                description: The revisions that were already failing.
                              startsIn:
                                type: number
                                description: How long its quickest pod took to get Ready, in milliseconds.
                              minSoak:
                                type: number
                                description: Its `rota.dev/min-soak`. Only 0.1.0 wrote it.
                            required:
                              - namespace
                              - name
                          description: DaemonSet and static pods that were Ready.
                        incarnations:
                          type: array
                          items:
                            type: string
                          description: Digests of the pods' containers on the old boot. These prove nothing later.
                        allocatable:
                          description: The node's devices, millicores and bytes of memory.
                          type: object
                          additionalProperties:
                            type: number
                        minSoak:
                          type: number
                          description: The longest `rota.dev/min-soak`, in milliseconds.
                        minSoaks:
                          description: That of each pod that has one.
                          type: object
                          additionalProperties:
                            type: number
                        podMinSoak:
                          description: The longest of a pod with no recorded owner. Only 0.1.0 wrote it.
                          type: number
                      required:
                        - workloads
                        - residents
                        - incarnations
                        - minSoak
                    drain:
                      type: object
                      properties:
                        targets:
                          type: array
                          items:
                            type: object
                            properties:
                              uid:
                                type: string
                              name:
                                type: string
                                description: namespace/name
                              owner:
                                type: string
                              late:
                                description: It arrived after the drain began.
                                type: boolean
                            required:
                              - uid
                              - name
                        volumes:
                          type: array
                          items:
                            type: string
                          description: The PersistentVolumes that must detach.
                        windows:
                          type: array
                          items:
                            type: object
                            properties:
                              subject:
                                type: string
                                description: The object behind it.
                              text:
                                type: string
                            required:
                              - subject
                              - text
                          description: App teams' windows.
                        surges:
                          description: The pods whose replacement was to start before they were evicted.
                          type: array
                          items:
                            type: object
                            properties:
                              uid:
                                type: string
                                description: The pod's.
                              pod:
                                type: string
                              deployment:
                                type: string
                                description: namespace/name
                              at:
                                type: string
                                format: date-time
                              placedAt:
                                description: When a replacement first had a node.
                                type: string
                                format: date-time
                              unready:
                                description: The ends of the UIDs of the pods that were unavailable already.
                                type: array
                                items:
                                  type: string
                              failure:
                                type: string
                                enum:
                                  - NotReady
                                  - NoRoom
                                  - Refused
                                description: What became of the replacement.
                              message:
                                description: Why it failed.
                                type: string
                              isDetachRefused:
                                type: boolean
                            required:
                              - uid
                              - pod
                              - deployment
                              - at
                        waits:
                          description: The pods that go once the last ones have been replaced.
                          type: array
                          items:
                            type: object
                            properties:
                              group:
                                type: string
                                description: A digest of the workload's or the PDB's name.
                              pods:
                                type: integer
                                description: How many of its pods were on the node.
                              since:
                                type: string
                                format: date-time
                            required:
                              - group
                              - pods
                              - since
                        slowUntil:
                          description: When the grace periods end of the pods that were still stopping at the timeout.
                          type: string
                          format: date-time
                      required:
                        - targets
                        - volumes
                        - windows
                    untimed:
                      description: The waits for Jobs and for replacements, which do not count against `drain.timeout`.
                      type: object
                      properties:
                        total:
                          type: number
                          description: In milliseconds.
                        since:
                          description: Of the present wait.
                          type: string
                          format: date-time
                      required:
                        - total
                    hooksSince:
                      description: When this phase began to wait for its hooks.
                      type: string
                      format: date-time
                    hooks:
                      type: array
                      items:
                        type: object
                        properties:
                          phase:
                            type: string
                            enum:
                              - BeforeReboot
                              - Draining
                              - AfterDrain
                              - Rebooting
                              - Maintenance
                              - AfterReboot
                              - AfterUncordon
                              - Soaking
                              - Aborting
                          name:
                            type: string
                          outcome:
                            type: string
                            enum:
                              - Passed
                              - Failed
                              - TimedOut
                          output:
                            type: string
                        required:
                          - phase
                          - name
                          - outcome
                      description: Exec hooks that have run.
                    waitingFor:
                      type: string
                    detail:
                      description: What the phase waits for, and what would unblock it.
                      type: string
                    stalled:
                      type: boolean
                    abort:
                      type: object
                      properties:
                        cause:
                          type: string
                          enum:
                            - Failure
                            - Workload
                            - Interrupted
                          description: "`Workload` is an app team's hold or hook. `Interrupted` is a pause, a closed window or the like."
                        message:
                          type: string
                        surge:
                          description: The surge that aborted it.
                          type: object
                          properties:
                            namespace:
                              type: string
                            name:
                              type: string
                              description: The workload's.
                            kind:
                              description: Set if it was a step's replacement that failed, and not a surge's.
                              type: string
                            uid:
                              type: string
                            generation:
                              type: integer
                              description: The failure counts until the workload has another.
                            failure:
                              type: string
                              enum:
                                - NotReady
                                - NoRoom
                                - Refused
                              description: What became of the replacement.
                            isDetachRefused:
                              description: What was refused was the removal of the label, and not a new pod.
                              type: boolean
                            pdb:
                              description: The PDB that required the surge, as namespace/name.
                              type: string
                            message:
                              type: string
                              description: What the replacement, the scheduler or the API server said.
                            since:
                              type: string
                              format: date-time
                          required:
                            - namespace
                            - name
                            - uid
                            - generation
                            - failure
                            - message
                            - since
                      required:
                        - cause
                        - message
                    outcome:
                      description: Set once only the clean-up remains.
                      type: string
                      enum:
                        - Completed
                        - RolledBack
                        - Aborted
                        - Released
                        - NodeLost
                        - Withdrawn
                    soaking:
                      description: Digests of the pods' containers on the new boot.
                      type: array
                      items:
                        type: string
                    unaskedReboots:
                      description: The reboots that came after the turn's own.
                      type: object
                      properties:
                        count:
                          type: integer
                        firstAt:
                          type: string
                          format: date-time
                        soakSince:
                          description: When the soak first began. Its deadline counts from then.
                          type: string
                          format: date-time
                      required:
                        - count
                        - firstAt
                    well:
                      description: At the last look the node itself was well, whatever its workloads did.
                      type: boolean
                    residentsReady:
                      description: What 0.1.0 wrote in place of `well`.
                      type: boolean
                    soaked:
                      description: The soak passed, rather than timed out.
                      type: boolean
                    excused:
                      description: What the turn did not wait for, because it was not the cause.
                      type: array
                      items:
                        type: object
                        properties:
                          workload:
                            type: string
                            description: As `Deployment shop/web`.
                          reason:
                            type: string
                            enum:
                              - BrokenBefore
                              - BrokenElsewhere
                              - NoRoom
                              - NotWanted
                              - TemplateChanged
                              - Refused
                              - NodeLost
                              - FailsWithoutRelease
                              - AlreadyUnready
                            description: Only 0.1.0 wrote any but the first three.
                          pods:
                            type: array
                            items:
                              type: string
                            description: The pods of this node whose return the turn did not wait for.
                          node:
                            description: A lost node. Only earlier versions of Rota wrote it.
                            type: string
                          message:
                            type: string
                        required:
                          - workload
                          - reason
                          - pods
                          - message
                    evidence:
                      description: "Evidence against the version: pods that failed on it and have not recovered. Unset if there is none."
                      type: array
                      items:
                        type: object
                        properties:
                          workload:
                            type: string
                            description: As `Deployment shop/web`.
                          pod:
                            type: string
                          node:
                            type: string
                          template:
                            type: string
                            description: The pod's revision.
                          single:
                            description: The workload wants only this one replica.
                            type: boolean
                          at:
                            type: string
                            format: date-time
                          message:
                            type: string
                        required:
                          - workload
                          - pod
                          - node
                          - template
                          - at
                          - message
                  required:
                    - id
                    - slot
                    - policy
                    - policyRevision
                    - policySpec
                    - phase
                    - timeline
                    - bootId
                    - staged
                    - hooks
                  description: Agent. The turn in progress.
                history:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      policy:
                        type: string
                      timeline:
                        type: array
                        items:
                          type: object
                          properties:
                            phase:
                              type: string
                              enum:
                                - BeforeReboot
                                - Draining
                                - AfterDrain
                                - Rebooting
                                - Maintenance
                                - AfterReboot
                                - AfterUncordon
                                - Soaking
                                - Aborting
                            at:
                              type: string
                              format: date-time
                          required:
                            - phase
                            - at
                        description: Each phase so far. The last is the present one.
                      os:
                        type: string
                      fromVersion:
                        type: string
                      targetVersion:
                        type: string
                      maintenance:
                        description: "Set for a maintenance turn: its reason."
                        type: string
                      requestedBy:
                        type: string
                      reason:
                        type: string
                      excused:
                        description: What the turn did not wait for, because it was not the cause.
                        type: array
                        items:
                          type: object
                          properties:
                            workload:
                              type: string
                              description: As `Deployment shop/web`.
                            reason:
                              type: string
                              enum:
                                - BrokenBefore
                                - BrokenElsewhere
                                - NoRoom
                                - NotWanted
                                - TemplateChanged
                                - Refused
                                - NodeLost
                                - FailsWithoutRelease
                                - AlreadyUnready
                              description: Only 0.1.0 wrote any but the first three.
                            pods:
                              type: array
                              items:
                                type: string
                              description: The pods of this node whose return the turn did not wait for.
                            node:
                              description: A lost node. Only earlier versions of Rota wrote it.
                              type: string
                            message:
                              type: string
                          required:
                            - workload
                            - reason
                            - pods
                            - message
                      update:
                        description: Set if the turn is for an update.
                        type: object
                        properties:
                          since:
                            type: string
                            format: date-time
                            description: When the need for it arose.
                          changedAt:
                            type: string
                            format: date-time
                            description: When it last may have become another, as by a write to the sentinel file.
                          sentinelAt:
                            description: The sentinel file's own time, in Unix milliseconds.
                            type: number
                          bySentinel:
                            description: Only a sentinel file tells of it, so no version names it.
                            type: boolean
                        required:
                          - since
                          - changedAt
                      well:
                        description: At the last look the node itself was well, whatever its workloads did.
                        type: boolean
                      evidence:
                        description: "Evidence against the version: pods that failed on it and have not recovered. Unset if there is none."
                        type: array
                        items:
                          type: object
                          properties:
                            workload:
                              type: string
                              description: As `Deployment shop/web`.
                            pod:
                              type: string
                            node:
                              type: string
                            template:
                              type: string
                              description: The pod's revision.
                            single:
                              description: The workload wants only this one replica.
                              type: boolean
                            at:
                              type: string
                              format: date-time
                            message:
                              type: string
                          required:
                            - workload
                            - pod
                            - node
                            - template
                            - at
                            - message
                      outcome:
                        type: string
                        enum:
                          - Completed
                          - RolledBack
                          - Aborted
                          - Released
                          - NodeLost
                          - Withdrawn
                      endedAt:
                        type: string
                        format: date-time
                      toVersion:
                        type: string
                      soaked:
                        description: Whether the soak passed. Unset if the turn says nothing of a version.
                        type: boolean
                      release:
                        description: Who ran `rota release`, and why.
                        type: object
                        properties:
                          by:
                            type: string
                          reason:
                            type: string
                        required:
                          - by
                      surged:
                        description: The first 20 pods that were surged, those whose surge failed first.
                        type: array
                        items:
                          type: object
                          properties:
                            pod:
                              type: string
                            deployment:
                              type: string
                              description: namespace/name
                            failure:
                              type: string
                              enum:
                                - NotReady
                                - NoRoom
                                - Refused
                              description: What became of the replacement.
                          required:
                            - pod
                            - deployment
                      message:
                        type: string
                    required:
                      - id
                      - policy
                      - timeline
                      - outcome
                      - endedAt
                  description: Agent. The last ten turns, newest first.
                assignment:
                  type: object
                  properties:
                    policy:
                      type: string
                    maxUptime:
                      type: string
                    refusal:
                      description: In a turn, why the staged version may no longer boot.
                      type: string
                  required:
                    - policy
                  description: Coordinator. The policy that governs the node.
                offer:
                  type: object
                  properties:
                    slot:
                      type: string
                    id:
                      type: string
                  required:
                    - slot
                    - id
                  description: Coordinator. The slot that is this node's.
                missedOffer:
                  type: object
                  properties:
                    at:
                      type: string
                      format: date-time
                    count:
                      type: integer
                  required:
                    - at
                    - count
                  description: Coordinator. Offers that the agent did not accept.
                delayedSince:
                  type: string
                  format: date-time
                  description: Coordinator. When app teams' rules first kept the node from a turn.
                shortSince:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                      since:
                        type: string
                        format: date-time
                    required:
                      - key
                      - since
                  description: Coordinator. The workloads that have kept the node waiting with a pod missing, and since when.
                waitReasons:
                  type: array
                  items:
                    type: object
                    properties:
                      code:
                        type: string
                        enum:
                          - NoPolicy
                          - InvalidPolicy
                          - Paused
                          - Halted
                          - Stalled
                          - Frozen
                          - OutsideWindow
                          - Held
                          - NoBudget
                          - OtherTopology
                          - MinInterval
                          - Canary
                          - After
                          - Version
                          - Gate
                          - DrainBlocked
                          - WorkloadDegraded
                          - NoRoom
                          - Inhibited
                          - RivalActive
                          - BackOff
                        description: "Stable: alerts may match on it."
                      cause:
                        description: Finer than the code, and as stable. The reference of wait reasons lists them.
                        type: string
                      subject:
                        type: string
                        description: The object behind it.
                      message:
                        type: string
                      unblockedBy:
                        type: string
                      until:
                        description: When it ends by itself, if that is known.
                        type: string
                        format: date-time
                      since:
                        type: string
                        format: date-time
                    required:
                      - code
                      - subject
                      - message
                      - unblockedBy
                      - since
                  description: Coordinator. Why it is not yet this node's turn.
                waitingFor:
                  type: string
                  description: Coordinator. The codes of those reasons.
      additionalPrinterColumns:
        - name: Phase
          jsonPath: .status.phase
          type: string
        - name: Waiting for
          jsonPath: .status..waitingFor
          type: string
        - name: Version
          jsonPath: .status.host.version
          type: string
        - name: Target
          jsonPath: .status.need.targetVersion
          type: string
        - name: Policy
          jsonPath: .status.assignment.policy
          type: string
        - name: Stalled
          jsonPath: .status.conditions[?(@.type=="Stalled")].status
          type: string
          priority: 1
        - name: Detail
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
