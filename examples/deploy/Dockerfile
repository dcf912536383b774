# Put the whereran executable and model.onnx beside this file. The lock must come from this image, on a GPU:
#   docker build -t my-service:1 .
#   docker run --rm --gpus all --user "$(id -u)" -v "$PWD:/app" --entrypoint whereran my-service:1 lock
#   docker build -t my-service:1 .
FROM python:3.12-slim

# The wheels bring CUDA and cuDNN, so a CUDA base image would only add a second copy. The driver comes from the host.
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir --only-binary :all: "onnxruntime-gpu[cuda,cudnn]==1.32.*"

# NVIDIA_VISIBLE_DEVICES is left to Docker or Kubernetes. With `all`, a pod that asks for no GPU would get them all.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1

COPY whereran /usr/local/bin/
WORKDIR /app
COPY model.onnx ./
# The pattern lets the first build go without a lock.
COPY app.py entrypoint.sh whereran.toml whereran.loc[k] ./

# A number, because Kubernetes cannot check a name against runAsNonRoot.
USER 10001:10001
EXPOSE 8000 9464
ENTRYPOINT ["/app/entrypoint.sh"]
CMD ["python", "app.py"]
