"""--metrics beside clients that are slow, idle or many."""

import contextlib
import re
import select
import signal
import socket
import threading
import urllib.request
from pathlib import Path

import pytest

from tests.cli.watching import wait_until, watching


@pytest.fixture
def server():
    """The watcher, the URL of its metrics, and a function that connects to it."""
    with watching("sleep", "600", flags=["--metrics", "127.0.0.1:0"]) as running, contextlib.ExitStack() as sockets:
        url, port = wait_until(lambda: re.search(r"metrics are at (\S+:(\d+)/\S+)\n", running.text("err"))).groups()
        yield running, url, lambda: sockets.enter_context(socket.create_connection(("127.0.0.1", int(port)), 60))


@contextlib.contextmanager
def sending_slowly(clients):
    """Each sends a request that never ends."""
    done = threading.Event()

    def send():
        while not done.wait(0.1):
            for client in clients:
                with contextlib.suppress(OSError):
                    client.send(b"x")

    for client in clients:
        client.send(b"GET /metrics HTTP/1.1\r\nSlow: ")
    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def scrape(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
        return response.read().decode()


def test_slow_clients_hold_up_neither_a_scrape_nor_the_exit(server):
    running, url, connect = server
    slow = [connect() for _ in range(4)]
    with sending_slowly(slow):
        assert "whereran_" in scrape(url)
        # It was served beside them, and not after they were dropped.
        assert select.select(slow, [], [], 0)[0] == []
        running.process.send_signal(signal.SIGTERM)
        assert running.process.wait(timeout=30) == -signal.SIGTERM


def test_idle_clients_take_few_descriptors(server):
    running, url, connect = server
    for _ in range(300):
        connect()
    assert "whereran_" in scrape(url)
    assert len(list(Path(f"/proc/{running.process.pid}/fd").iterdir())) < 64
