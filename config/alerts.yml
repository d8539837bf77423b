# Prometheus alert rules for spamd. They expect its scrape job to be named "spamd".
groups:
  - name: spamd
    rules:
      - alert: SpamdDown
        expr: up{job="spamd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Is spamd running?"

      - alert: SpamdPartDown
        expr: spamd_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: no answer from its {{ $labels.part }}. Run spamd check."

      - alert: SpamdSenderStopped
        expr: spamd_stopped_senders > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped a login or a machine that sent spam. Run spamd outgoing."

      - alert: SpamdMailUnchecked
        expr: increase(spamd_unchecked_messages_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not score some mail. Its log has the cause."

      - alert: SpamdLookupsFailing
        expr: increase(spamd_errors_total{part=~"pool|blocklist"}[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: DNS lookups keep failing ({{ $labels.part }}). Its log has the cause."

      - alert: SpamdDeferringMail
        expr: >
          sum without (verdict, action) (rate(spamd_messages_total{action="deferred"}[10m]))
          > 0.1 * sum without (verdict, action) (rate(spamd_messages_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} defers over a tenth of its mail."

      - alert: SpamdSlow
        expr: histogram_quantile(0.95, rate(spamd_message_duration_seconds_bucket[10m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 2.5 s for one message in twenty."

      - alert: SpamdNotReady
        expr: spamd_ready == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has learned too little to call anything spam."

      - alert: SpamdFitOverdue
        expr: spamd_fit_pending == 1 and spamd_fit_age_seconds > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not fitted its tables since the last corrections."

      # The odds that a message is tagged, divided by the expected odds. It needs 200 messages a day.
      - record: spamd:tag_odds:times_expected
        expr: >
          increase(spamd_scored_messages_total{verdict="spam"}[1d])
          / ignoring (verdict) increase(spamd_scored_messages_total{verdict="ham"}[1d])
          / ignoring (verdict) (spamd_expected_spam_ratio / (1 - spamd_expected_spam_ratio))
          and sum without (verdict) (increase(spamd_scored_messages_total[1d])) >= 200

      - alert: SpamdTagRateUnexpected
        expr: spamd:tag_odds:times_expected > 5 or spamd:tag_odds:times_expected < 1 / 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} tags far more or less mail than its training suggests. Run spamd check."
