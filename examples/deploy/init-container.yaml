# Instead of deployment.yaml: a refusal shows as Init:Error, apart from the service's own failures. An init container
# does not run again when the service restarts, and proves only its own environment, so the service is still watched.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-service
spec:
  progressDeadlineSeconds: 900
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
      initContainers:
        - name: gate
          image: my-service:1  # keep the image, variables and mounts the same as the service's
          command: [whereran, gate, --config, /app/whereran.toml]
          resources:
            limits: {nvidia.com/gpu: 1}  # not a second GPU: the service takes it over
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      containers:
        - name: service
          image: my-service:1
          # `watch` reads no config: repeat allow and max_cpu_nodes here, as --allow and --max-cpu-nodes, and name each
          # model with --require.
          command: [whereran, watch, --strict, --metrics, "0.0.0.0:9464", --]
          args: [python, app.py]
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9464}
          resources:
            limits: {nvidia.com/gpu: 1}
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            failureThreshold: 60
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
