# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
# The rules drop the pod and the instance, so that an alert outlasts a change of leader.
groups:
  - name: rota
    rules:
      - alert: RotaTurnStalled
        expr: max without (instance, pod) (rota_turns_stalled) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node's turn under policy {{ $labels.policy }} has stalled, and it keeps its slot.
      - alert: RotaHalted
        expr: max without (instance, pod, reason) (rota_nodes_waiting{reason="Halted"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A halt keeps nodes of policy {{ $labels.policy }} from rebooting.
      - alert: RotaRebootPendingTooLong
        expr: max without (instance, pod) (rota_oldest_pending_seconds) > 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node of policy {{ $labels.policy }} has needed a reboot for {{ $value | humanizeDuration }}.
      - alert: RotaNodeOverdue
        expr: max without (instance, pod) (rota_nodes_overdue) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Nodes of policy {{ $labels.policy }} are past its deadline, and still wait.
      - alert: RotaOwnError
        expr: >-
          max without (instance, pod) (rota_leader_failures) > 0 or
          max without (instance, pod) (rota_nodes_by_cause{cause=~"(Grant|State|Status|Reaping)Refused|(Object|State)Unreadable|PlanningFailed|WorkloadUnread|AgentOutdated"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Rota keeps failing at its own work{{ with $labels.cause }} ({{ . }}){{ end }}. Run rota doctor.
      - alert: RotaNoLeader
        expr: absent(rota_leader == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No Rota coordinator leads, so no node gets a turn.
      - alert: RotaNotPlanning
        expr: max without (instance, pod) (rota_leader) > max without (instance, pod) (rota_planning)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Rota's leader cannot follow the cluster, so no node gets a turn.
      - alert: RotaSourceUnreadable
        expr: max without (instance, pod) (rota_nodes_source_unreadable) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Nodes of policy {{ $labels.policy }} cannot tell whether they need a reboot.
      - alert: RotaPolicyInvalid
        expr: min without (instance, pod) (rota_policy_valid) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} is invalid, and blocks its nodes.
      - alert: RotaNodeLeftInMaintenance
        expr: max without (instance, pod) (rota_oldest_maintenance_seconds) > 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node of policy {{ $labels.policy }} has been in maintenance for {{ $value | humanizeDuration }}.
