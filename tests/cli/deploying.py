"""Real servers, on loopback, for the examples of deployment."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import urllib.request

from scripts.places import DEV, ROOT
from tests.cli.watching import wait_until

EXAMPLES = ROOT / "examples/deploy"
CLUSTER = DEV / "cluster/bin"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def fetch(url, body=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body, timeout=30) as response:
        return response.read().decode()


def answers(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)


@contextlib.contextmanager
def serving(command, folder, is_ready, env=None):
    """Runs a server in `folder`. At the end its whole process group is killed, as a container's processes would be."""
    log = folder / f"{secrets.token_hex(4)}.log"
    with log.open("w") as file:
        server = subprocess.Popen(command, cwd=folder, env=env, stdout=file, stderr=file, start_new_session=True)
    try:
        wait_until(lambda: server.poll() is not None or is_ready(), seconds=180)
        assert server.poll() is None, log.read_text()
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextlib.contextmanager
def api_server(folder):
    """Yields kubectl. There are no nodes and no controllers, so nothing that is accepted ever runs."""
    client_port, peer_port, port = free_ports(3)
    store, peer, token = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}", secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    (folder / "kubeconfig").touch()
    run(DEV / "tools/bin/openssl", "genrsa", "-out", folder / "accounts.key", "2048", check=True)
    env = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
    etcd = [
        CLUSTER / "etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    server = [
        CLUSTER / "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--service-account-issuer=test",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]

    def kubectl(*arguments, text=None):
        access = [f"--server=https://127.0.0.1:{port}", "--certificate-authority=apiserver.crt", f"--token={token}"]
        return run(CLUSTER / "kubectl", *access, *arguments, input=text, cwd=folder, env=env)

    def is_ready():
        return answers(port) and kubectl("get", "--raw=/readyz").returncode == 0

    with serving(etcd, folder, lambda: answers(client_port), env), serving(server, folder, is_ready, env):
        yield kubectl


@contextlib.contextmanager
def prometheus(folder, rules, path, ports):
    """Scrapes each port, as a job of that name, every second. Yields a function that asks its API."""
    (folder / "rules.yml").write_text(rules)
    jobs = [
        {"job_name": name, "metrics_path": path, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        for name, port in ports.items()
    ]
    often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": often, "rule_files": ["rules.yml"], "scrape_configs": jobs}
    (folder / "config.yml").write_text(json.dumps(config))
    (port,) = free_ports(1)

    def is_ready():
        with contextlib.suppress(OSError):
            return fetch(f"http://127.0.0.1:{port}/-/ready")

    command = [DEV / "prometheus/bin/prometheus", "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{port}"]
    with serving(command, folder, is_ready):
        yield lambda question: json.loads(fetch(f"http://127.0.0.1:{port}/api/v1/{question}"))["data"]
