# Alerts for a service under `whereran watch --metrics HOST:PORT`. List this file under rule_files in prometheus.yml.
groups:
  - name: whereran
    rules:
      - alert: WhereranFallback
        expr: >-
          max by (job, instance, model) (
            whereran_verdict{verdict=~"fallback|emulated"}
            or whereran_findings{code=~"provider-not-requested|no-accelerator", allowed="false"}
            or whereran_findings{code=~"cpu-nodes|provider-switched", severity="error", allowed="false"}
          ) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.model }} on {{ $labels.instance }} does work on the CPU"
          description: The service's stderr has the cause, and whereran_findings its code.

      - alert: WhereranRunsFail
        expr: whereran_findings{code=~"run-failed|out-of-memory|forked-after-init", severity="error", allowed="false"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.model }} on {{ $labels.instance }} has met {{ $labels.code }}"

      # Silence must not read as health.
      - alert: WhereranUnobserved
        expr: whereran_models == 0 or whereran_exit_status == 3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "whereran cannot tell where the models on {{ $labels.instance }} run"

      # Set the budget, in seconds. The buckets' bounds are 1, 1.5, 2, 3, 5 and 7.5 times a power of ten.
      - alert: WhereranSlowP95
        expr: histogram_quantile(0.95, sum by (job, instance, model, le) (rate(whereran_run_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "the p95 of {{ $labels.model }} on {{ $labels.instance }} is {{ $value | humanizeDuration }}"

      # By the busiest GPU, because NVML also lists those that the service does not use.
      - alert: WhereranIdleGpu
        expr: max by (job, instance) (avg_over_time(whereran_gpu_duty_cycle[15m])) < 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "the GPU of {{ $labels.instance }} has work {{ $value | humanizePercentage }} of the time"
