services:
  my-service:
    image: my-service:1
    build: .
    init: true
    restart: on-failure:3
    read_only: true
    tmpfs:
      - /tmp:exec  # whereran loads a library from its scratch folder, and Docker's default is noexec
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:9464:9464  # metrics, with no authentication
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
