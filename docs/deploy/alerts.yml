# Prometheus's alert rules, for a scrape job named tosad. Tune the thresholds to your service.
groups:
  - name: tosad
    rules:
      - alert: TosadNotReady
        expr: up{job="tosad"} == 0 or tosad_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or is still compiling its models."

      - alert: TosadModelFailing
        expr: >
          sum by (job, model) (rate(tosad_model_requests_total{status=~"5.."}[5m]))
          / sum by (job, model) (rate(tosad_model_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the runs of {{ $labels.model }} are refused, time out or fail."

      - alert: TosadModelSlow
        expr: >
          histogram_quantile(0.99, sum by (job, model, le) (rate(tosad_model_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the runs of {{ $labels.model }} take more than a second."

      - alert: TosadFilePassedOver
        expr: tosad_served_files_passed_over > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot serve a file. Its log says which, and why."

      - alert: TosadCacheThrashing
        expr: rate(tosad_compile_seconds_sum[10m]) > 0.1 and rate(tosad_cache_evictions_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps evicting and compiling. Raise --memory."

      - alert: TosadStoreNearlyFull
        expr: tosad_store_bytes > 0.9 * tosad_store_quota_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.instance }} is past 90% of --store-quota."
