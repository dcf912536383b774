"""The hook and the watcher under TSan, with an application that makes, runs and releases sessions on many threads."""

import re
import urllib.request
from contextlib import suppress

import onnx
import pytest

from scripts.places import ROOT
from tests.cli.networks import perceptron
from tests.cli.watching import NATIVE, ON_SOFTWARE, wait_until, watch, watching

TSAN = ROOT / "build/tsan"


@pytest.mark.tsan
def test_the_hook_has_no_race(tmp_path):
    onnx.save(perceptron(), model := tmp_path / "m.onnx")
    steps = ["cpu", f"load={model}", "threads=300", "async=1", "bound=1", f"crowd={model}", "stage=rest", "fork"]
    # The hook that whereran holds puts its own path back into LD_PRELOAD, so the file at that path is replaced.
    script = 'hook=${LD_PRELOAD%%:*} && cp "$0" "$hook.new" && mv -f "$hook.new" "$hook" && exec "$@"'
    # ORT is not instrumented, so its own accesses say nothing.
    options = "ignore_noninstrumented_modules=1:die_after_fork=0"
    result = watch("sh", "-c", script, TSAN / "libhook.so", TSAN / "bin/application", *steps, TSAN_OPTIONS=options)
    assert (result.status, "ThreadSanitizer" in result.stderr) == (0, False), result.stderr
    assert result.time("inference")["count"] == 4 * 300 + 2 + 4 * 10 * 20 + 1


@pytest.mark.tsan
@pytest.mark.parametrize("strict", [[], ["--strict"]], ids=["plain", "strict"])
def test_the_watcher_has_no_race(tmp_path, strict):
    onnx.save(perceptron(), model := tmp_path / "m.onnx")
    steps = ["provider=WebGPU", f"load={model}", "run=5", "new-options", "cpu", f"crowd={model}", "stage=rest"]
    # It lasts long enough to be judged while it runs, and is scraped all the while.
    command = ["sh", "-c", '"$@" && sleep 2 && "$@"', "sh", NATIVE, *steps]
    flags = [*strict, *ON_SOFTWARE, "--metrics", "127.0.0.1:0", "--trace", tmp_path / "trace.json"]
    options = {"watcher": TSAN / "bin/whereran"}
    with watching(*command, flags=flags, options=options, TSAN_OPTIONS="ignore_noninstrumented_modules=1") as running:
        url = wait_until(lambda: re.search(r"metrics are at (\S+)\n", running.text("err")))[1]
        pages = set()

        def scrape_until_the_end():
            with suppress(OSError), urllib.request.urlopen(url, timeout=30) as page:
                pages.add(page.read())
            return running.process.poll() is not None

        wait_until(scrape_until_the_end, 300)
        result = running.result()
    assert (result.status, "ThreadSanitizer" in result.stderr) == (0, False), result.stderr
    assert {session["verdict"] for session in result.sessions} == {"emulated", "cpu"}
    assert any(b"m.onnx" in page for page in pages)
