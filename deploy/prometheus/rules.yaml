# Alerts on the metrics of `sandhold watch --metrics`. Add this file to Prometheus's rule_files, and
# scrape the watcher under the job name sandhold. These are for people: route none of them to sandhold.
groups:
  - name: sandhold
    rules:
      - alert: SandholdDown
        expr: absent(sandhold_leader{job="sandhold"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No watcher is acting, so nothing stops a held sandbox that is started again.

      - alert: SandholdHoldUnconfirmed
        expr: sandhold_held_unconfirmed > 0
        for: 2m # Raise this if a grace period is longer.
        labels: {severity: critical}
        annotations:
          summary: A held sandbox on {{ $labels.target }} may still be running. Run sandhold holds.

      - alert: SandholdViolation
        expr: increase(sandhold_violations_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Something started a held sandbox on {{ $labels.target }}. Run sandhold history.

      - alert: SandholdAlertLimitReached
        expr: increase(sandhold_alerts_total{outcome="over_limit"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Alerts ask for more holds than --alert-limit allows. The watcher's log names the sandboxes.

      - alert: SandholdAlertNotActedOn
        expr: increase(sandhold_alerts_total{outcome=~"malformed|ambiguous|undecided"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An alert was {{ $labels.outcome }}, and held nothing. The watcher's log says why.

      - alert: SandholdStateUnusable
        expr: sandhold_state_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The state cannot be written, so the watcher can record no hold.

      - alert: SandholdTargetDown
        expr: sandhold_target_up == 0 unless on (job, instance) sandhold_state_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watcher cannot use the target {{ $labels.target }}.

      - alert: SandholdWatchStalled
        expr: time() - sandhold_last_pass_timestamp_seconds > 600 # Keep this well above --resync.
        labels: {severity: warning}
        annotations:
          summary: The watcher has not surveyed {{ $labels.target }} for ten minutes.

      - alert: SandholdFilesInvalid
        expr: sandhold_files_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The files have errors, so nothing is started and alerts hold nothing. Run sandhold validate.

      - alert: SandholdNotificationsFailing
        expr: increase(sandhold_notifications_failed_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Notifications did not reach SANDHOLD_NOTIFY_URL. The watcher's log says why.
