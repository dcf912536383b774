# Alerts for daemonset.yaml. List this file under rule_files in prometheus.yml.
groups:
  - name: whereran-doctor
    rules:
      # Longer than the pause, so that it takes two runs.
      - alert: WhereranNodeNotReady
        expr: whereran_doctor_exit_status != 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "CUDA is not proven to work at {{ $labels.instance }}"
          description: The pod's log has the cause, and whereran_findings its code.

      # A driver that hangs can hold doctor for good, while its last answer is still served. Before its first answer the
      # target is down, which an alert on `up` shows.
      - alert: WhereranDoctorStale
        expr: time() - whereran_doctor_timestamp_seconds > 900
        labels:
          severity: warning
        annotations:
          summary: "doctor last answered at {{ $labels.instance }} {{ $value | humanizeDuration }} ago"
