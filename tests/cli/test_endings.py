"""A crash, a hang or a signal leaves nothing behind, and keeps what was found."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

from scripts.places import WHERERAN
from tests.cli.harness import CUSTOM_OPS, WEBGPU, Result, check, environment
from tests.cli.networks import custom, network, perceptron


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_crash_keeps_the_placement(save, tmp_path):
    result = check(save(custom("Crash"), "crash.onnx"), "--custom-ops", CUSTOM_OPS, cwd=tmp_path)
    assert result.status == 1
    assert "crashed while running the model: SIGSEGV" in result.finding("runtime-crashed")
    assert result.on_cpu == [("Crash", "no-kernel")]
    assert [file.name for file in tmp_path.iterdir()] == ["crash.onnx"]


def test_a_hang_is_ended_with_all_that_it_started(save, tmp_path):
    pids = tmp_path / "pids"
    result = check(save(custom("Hang")), "--custom-ops", CUSTOM_OPS, "--timeout", "5", HANG_PIDS=pids)
    assert result.status == 1
    assert "did not answer for 5 s while running the model" in result.finding("runtime-hung")
    assert result.on_cpu == [("Hang", "no-kernel")]
    wait_until(lambda: all(map(is_gone, pids.read_text().split())))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_the_report_so_far_and_then_ends_the_command(save, tmp_path, sent):
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    command = [WHERERAN, "check", save(custom("Hang")), "--runtime", WEBGPU, "--custom-ops", CUSTOM_OPS, "--json"]
    with subprocess.Popen(
        command,
        env=environment(HANG_PIDS=pids, WHERERAN_TMPDIR=scratch),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            wait_until(pids.exists)
        finally:
            process.send_signal(sent)
        stdout = process.communicate()[0]
    result = Result(process.returncode, stdout, "")
    assert (result.status, result.codes[-1], result.session["active"]) == (-sent, "interrupted", ["webgpu", "cpu"])
    # Whoever sends another signal is waiting for the end.
    assert result.on_cpu == [("Hang", "no-kernel")] * (sent == signal.SIGINT)
    assert result.session["verdict"] == ("emulated" if sent == signal.SIGINT else "unproven")
    assert list(scratch.iterdir()) == []
    wait_until(lambda: all(map(is_gone, pids.read_text().split())))


def test_a_scratch_folder_that_cannot_be_made(save, tmp_path):
    assert "set WHERERAN_TMPDIR" in check(save(perceptron()), WHERERAN_TMPDIR=tmp_path / "absent").refusal()


def test_a_run_that_takes_too_long_keeps_the_placement_of_a_model_that_loads_quickly(save):
    layers = " ".join(f"a{n + 1} = MatMul(a{n}, w)" for n in range(200))
    slow = network("(float[2048, 1024] x) => (y)", f"a0 = Hardmax(x) {layers} y = Neg(a200)", w=(1024, 1024))
    result = check(save(slow), "--timeout", "3")
    assert "while running the model" in result.finding("runtime-hung")
    assert result.on_cpu == [("Hardmax", "no-kernel")]
