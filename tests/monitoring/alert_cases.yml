# For promtool: an hour in which everything is wrong, and one in which all is well.
rule_files: [../../config/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="spamd"}', values: 0x60}
      - {series: 'spamd_up{part="store"}', values: 0x60}
      - {series: spamd_unchecked_messages_total, values: 0+1x60}
      - {series: 'spamd_up{part="dns"}', values: 0x60}
      - {series: 'spamd_errors_total{part="blocklist"}', values: 0+2x60}
      - {series: 'spamd_messages_total{action="deferred"}', values: 0+20x60}
      - {series: 'spamd_messages_total{action="delivered"}', values: 0+80x60}
      - {series: 'spamd_message_duration_seconds_bucket{le="2.5"}', values: 0+80x60}
      - {series: 'spamd_message_duration_seconds_bucket{le="10.0"}', values: 0+100x60}
      - {series: 'spamd_message_duration_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: 'spamd_scored_messages_total{verdict="ham"}', values: 0+99x60}
      - {series: 'spamd_scored_messages_total{verdict="spam"}', values: 0+1x60}
      - {series: spamd_expected_spam_ratio, values: 0.3x60}
      - {series: spamd_ready, values: 0x60}
      - {series: spamd_stopped_senders, values: 1x60}
      - {series: spamd_fit_pending, values: 1x60}
      - {series: spamd_fit_age_seconds, values: 3600+60x60}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: "{}", value: 11}]
  - interval: 1m
    input_series:
      - {series: 'up{job="spamd"}', values: 1x60}
      - {series: 'spamd_up{part="store"}', values: 1x60}
      - {series: spamd_unchecked_messages_total, values: 5x60}
      - {series: 'spamd_errors_total{part="blocklist"}', values: 0x43 1x17}
      - {series: 'spamd_messages_total{action="deferred"}', values: 0+1x60}
      - {series: 'spamd_messages_total{action="delivered"}', values: 0+99x60}
      - {series: 'spamd_message_duration_seconds_bucket{le="2.5"}', values: 0+99x60}
      - {series: 'spamd_message_duration_seconds_bucket{le="10.0"}', values: 0+100x60}
      - {series: 'spamd_message_duration_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: 'spamd_scored_messages_total{verdict="ham"}', values: 0+50x60}
      - {series: 'spamd_scored_messages_total{verdict="spam"}', values: 0+50x60}
      - {series: spamd_expected_spam_ratio, values: 0.3x60}
      - {series: spamd_ready, values: 1x60}
      - {series: spamd_stopped_senders, values: 0x60}
      - {series: spamd_fit_pending, values: 0x60}
      - {series: spamd_fit_age_seconds, values: 90000+60x60}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 1h
        exp_samples: []
