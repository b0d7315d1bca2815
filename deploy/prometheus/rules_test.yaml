# promtool test rules rules_test.yaml
rule_files: [rules.yaml]
tests:
  - name: a sound watcher, its standby, a stop in its grace period and routine alerts wake nobody
    interval: 1m
    input_series:
      - {series: 'sandhold_leader{job="sandhold", instance="a"}', values: 1x20}
      - {series: 'sandhold_leader{job="sandhold", instance="b"}', values: 0x20}
      - {series: 'sandhold_held_unconfirmed{target="docker"}', values: 0x14 1 0x5}
      - {series: 'sandhold_violations_total{target="docker"}', values: 3x10 0x9}
      - {series: 'sandhold_alerts_total{outcome="held"}', values: 0+1x20}
      - {series: 'sandhold_alerts_total{outcome="over_limit"}', values: 0x20}
      - {series: sandhold_state_up, values: 1x20}
      - {series: 'sandhold_target_up{target="docker"}', values: 1x10 0 0 1x8}
      - {series: 'sandhold_last_pass_timestamp_seconds{target="docker"}', values: 0+60x20}
      - {series: sandhold_files_valid, values: 1x10 0 0 1x8}
      - {series: sandhold_notifications_failed_total, values: 0x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: each fault fires its alert, and a state that is down does not blame its targets
    interval: 1m
    input_series:
      - {series: 'sandhold_leader{job="sandhold", instance="b"}', values: 0x20}
      - {series: 'sandhold_held_unconfirmed{target="docker"}', values: 0x14 1x5}
      - {series: 'sandhold_violations_total{target="docker"}', values: 0x14 1x5}
      - {series: 'sandhold_alerts_total{outcome="over_limit"}', values: 0x14 1x5}
      - {series: 'sandhold_alerts_total{outcome="ambiguous"}', values: 0x14 1x5}
      - {series: 'sandhold_state_up{instance="a"}', values: 1x20}
      - {series: 'sandhold_target_up{instance="a", target="prod"}', values: 0x20}
      - {series: 'sandhold_state_up{instance="b"}', values: 0x20}
      - {series: 'sandhold_target_up{instance="b", target="lab"}', values: 0x20}
      - {series: 'sandhold_last_pass_timestamp_seconds{target="docker"}', values: 60x20}
      - {series: sandhold_files_valid, values: 0x20}
      - {series: sandhold_notifications_failed_total, values: 0x14 2x5}
    promql_expr_test:
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SandholdDown"}', value: 1}
          - {labels: '{alertname="SandholdHoldUnconfirmed", target="docker"}', value: 1}
          - {labels: '{alertname="SandholdViolation", target="docker"}', value: 1}
          - {labels: '{alertname="SandholdAlertLimitReached"}', value: 1}
          - {labels: '{alertname="SandholdAlertNotActedOn"}', value: 1}
          - {labels: '{alertname="SandholdStateUnusable"}', value: 1}
          - {labels: '{alertname="SandholdTargetDown", target="prod"}', value: 1}
          - {labels: '{alertname="SandholdWatchStalled", target="docker"}', value: 1}
          - {labels: '{alertname="SandholdFilesInvalid"}', value: 1}
          - {labels: '{alertname="SandholdNotificationsFailing"}', value: 1}
    alert_rule_test:
      - alertname: SandholdViolation
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, target: docker}
            exp_annotations: {summary: Something started a held sandbox on docker. Run sandhold history.}
