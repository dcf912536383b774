# Asks on each GPU node whether the service's image can use CUDA there. daemonset-alerts.yml has rules for the answer.
# Each run briefly takes memory on the node's first GPU, unknown to the scheduler, and fails if that GPU is full or is
# held in exclusive mode. It does not run on the other GPUs.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: whereran-doctor
spec:
  selector:
    matchLabels: {app: whereran-doctor}
  template:
    metadata:
      labels: {app: whereran-doctor}
      # Python serves a .txt file as text/plain. Prometheus 3 refuses a type that it does not know.
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464", prometheus.io/path: /metrics.txt}
    spec:
      runtimeClassName: nvidia
      nodeSelector: {nvidia.com/gpu.present: "true"}  # the GPU Operator's label
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: doctor
          image: my-service:1
          workingDir: /tmp
          env:
            # In place of a GPU limit. Where the toolkit ignores this from unprivileged pods, doctor finds no GPU.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: WHERERAN_RUNTIME, value: /opt/venv}
            - {name: PAUSE_SECONDS, value: "300"}
            - {name: PORT, value: "9464"}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          command: [sh, -c]
          args:
            - |
              trap exit TERM
              mkdir -p public
              while true; do
                # A run that writes nothing must not publish the one before it as new.
                rm -f next.prom
                whereran doctor --provider cuda --preload ort --timeout 60 --output next.prom
                cat >>next.prom <<END
              # HELP whereran_doctor_exit_status How the last run ended, even if it wrote no report. 0 is ready.
              # TYPE whereran_doctor_exit_status gauge
              whereran_doctor_exit_status $?
              # HELP whereran_doctor_timestamp_seconds When the last run ended.
              # TYPE whereran_doctor_timestamp_seconds gauge
              whereran_doctor_timestamp_seconds $(date +%s)
              END
                mv next.prom public/metrics.txt
                sleep "$PAUSE_SECONDS"
              done &
              python -m http.server --directory public --bind "$POD_IP" "$PORT" &
              wait $!
          ports:
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: 10m, memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
