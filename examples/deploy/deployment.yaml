# The gate runs at every start of the container. A pod that it refuses never gets ready, so a rollout stops there, and
# `kubectl describe pod` shows why. The old pod serves meanwhile, so a rollout needs a spare GPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-service
spec:
  progressDeadlineSeconds: 900
  minReadySeconds: 10  # a model on the CPU is stopped at its first run, so run each once before the pod is ready
  selector:
    matchLabels: {app: my-service}
  template:
    metadata:
      labels: {app: my-service}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      runtimeClassName: nvidia  # leave it out where NVIDIA's runtime is the default
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: service
          image: my-service:1
          command: [whereran, gate, --config, /app/whereran.toml, --watch, --metrics, "0.0.0.0:9464", --]
          args: [python, app.py]
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9464}
          resources:
            limits: {nvidia.com/gpu: 1}
          # Ten minutes, because the gate loads and runs every model before the service loads them again.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            failureThreshold: 120
          # If `watch` stops the service later, the cause is at the end of the log.
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
