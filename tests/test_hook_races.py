"""The hook under TSan, in an application that makes, runs and releases sessions on several threads at once."""

import onnx
import pytest

from scripts.places import ROOT
from tests.cli.networks import perceptron
from tests.cli.watching import watch

TSAN = ROOT / "build/tsan"


@pytest.mark.tsan
def test_the_hook_has_no_race(tmp_path):
    onnx.save(perceptron(), model := tmp_path / "m.onnx")
    steps = ["cpu", f"load={model}", "threads=300", "async=1", "bound=1", f"crowd={model}", "stage=rest", "fork"]
    # In place of the hook that whereran holds. ORT is not instrumented, so its own accesses say nothing.
    own = [f"LD_PRELOAD={TSAN / 'libhook.so'}", "TSAN_OPTIONS=ignore_noninstrumented_modules=1:die_after_fork=0"]
    result = watch("env", *own, TSAN / "bin/application", *steps)
    assert (result.status, "ThreadSanitizer" in result.stderr) == (0, False), result.stderr
    assert result.time("inference")["count"] == 4 * 300 + 2 + 4 * 10 * 20 + 1
