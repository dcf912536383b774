"""bench. No test asks for a speed: only for what a sleep, a count or a fake driver makes certain."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from scripts.places import DEV, ROOT, WHERERAN
from tests.cli.harness import CUSTOM_OPS, WEBGPU, environment, judged, whereran
from tests.cli.networks import custom, island, network, perceptron
from tests.cli.test_reports import HOSTILE, on_a_terminal

NAPPING = ("--custom-ops", CUSTOM_OPS, "--provider", "cpu")


def bench(*arguments, **variables):
    return judged("bench", *arguments, *([] if "--cold-starts" in arguments else ["--cold-starts", "1"]), **variables)


def levels(result, session=0):
    return result.report["sessions"][session]["bench"]["levels"]


def screen(result, tmp_path):
    (tmp_path / "r.json").write_text(result.stdout)
    return whereran("report", tmp_path / "r.json").stdout


def test_cold_and_warm_are_apart(save):
    result = bench(save(perceptron()), "--runs", "500", "--cold-starts", "2")
    figures, (level,) = result.session["bench"], levels(result)
    assert (result.status, result.report["command"], result.session["verdict"]) == (0, "bench", "emulated")
    cold, latency = figures["cold_start"], level["latency"]
    assert cold["processes"] == 2
    assert min(cold["runtime_ms"], cold["session_ms"], cold["first_run_ms"]) > 0
    assert latency["runs"] == sum(bucket["runs"] for bucket in latency["buckets"]) == 500
    assert level["discarded_runs"] > 0
    for name in ("p50_ms", "p90_ms", "p95_ms", "p99_ms"):
        assert (
            latency["min_ms"]
            <= latency[name]["low"]
            <= latency[name]["value"]
            <= latency[name]["high"]
            <= latency["max_ms"]
        )
    timing = result.session["timing"]
    assert (timing["runs"], timing["p95_ms"]) == (500, latency["p95_ms"]["value"])
    assert figures["peak_rss_bytes"] > 10**7


@pytest.mark.parametrize(("runs", "supported"), [(89, False), (90, True)])
def test_a_percentile_that_the_runs_cannot_support_is_marked(save, tmp_path, runs, supported):
    result = bench(save(perceptron()), "--provider", "cpu", "--runs", runs)
    assert levels(result)[0]["latency"]["p95_ms"]["is_supported"] is supported
    assert ("(needs 90 runs)" not in screen(result, tmp_path)) is supported


def test_it_runs_until_it_is_stable_or_says_that_it_was_not(save):
    result = bench(save(custom("Nap")), *NAPPING)
    (level,) = levels(result)
    assert level["latency"]["runs"] * level["latency"]["mean_ms"] > 500
    assert level["is_stable"] is ("unsettled" not in result.codes)


def test_closed_loops(save):
    result = bench(save(custom("Nap")), *NAPPING, "--concurrency", "1,4", "--duration", "300ms")
    assert [level["concurrency"] for level in levels(result)] == [1, 4]
    for level in levels(result):
        assert level["latency"]["min_ms"] >= 2
        assert level["runs_per_second"] <= level["concurrency"] * 500
        assert level["items_per_second"] == pytest.approx(2 * level["runs_per_second"])
        assert level["is_stable"] is None


def test_an_open_loop_counts_the_wait(save):
    result = bench(save(custom("Nap")), *NAPPING, "--rate", "5000", "--runs", "100")
    (level,) = levels(result)
    # All arrive within about 20 ms, and the median one has 50 naps to wait for.
    assert level["latency"]["p50_ms"]["value"] > 80
    assert (level["rate"], level["latency"]["runs"], result.status) == (5000, 100, 0)
    assert "overloaded" in result.codes


def test_an_open_loop_serves_no_more_than_arrives(save):
    assert levels(bench(save(custom("Nap")), *NAPPING, "--rate", "1", "--runs", "1"))[0]["runs_per_second"] <= 1


def test_an_open_loop_gives_up_on_a_queue_that_only_grows(save):
    result = bench(save(custom("Nap")), *NAPPING, "--rate", "10000", "--duration", "0.1")
    assert levels(result)[0]["unserved"] > 700
    assert "never were" in result.finding("overloaded")


def test_shapes_are_cycled(save):
    result = bench(save(perceptron()), "--dim", "rows=1,7", "--runs", "40")
    (level,) = levels(result)
    assert [(shape["shapes"], shape["latency"]["runs"]) for shape in level["by_shape"]] == [
        ("x 1x32", 20),
        ("x 7x32", 20),
    ]
    assert level["items_per_second"] == pytest.approx(4 * level["runs_per_second"])


def test_a_later_shape_that_fails_is_named(save):
    model = save(network("(float[n] x) => (y)", "y = Reshape(x, rows)", rows=[-1, 2]))
    result = bench(model, "--provider", "cpu", "--shape", "x=4", "--shape", "x=5", "--runs", "4")
    assert (result.status, result.session["bench"]) == (3, None)
    assert "x: float32 5," in result.finding("inputs-needed")


def test_copies_are_timed_apart(save):
    """32 MB go in, and the device reads four values of them."""
    model = network("(float[8388608] x) => (y)", "y = Slice(x, first, last)", first=[0], last=[4])
    split = bench(save(model), "--runs", "1").session["bench"]["split"]
    assert split["copies_ms"] > split["compute_ms"] > 0
    assert split["copied_bytes"] == (8388608 + 4) * 4


def test_the_device_has_finished_when_the_clock_stops(save):
    """Tiny tensors go in and out, and launching takes a small part of the work's time."""
    body = "a = Expand(x, wide) b = MatMul(a, a) c = MatMul(b, a) y = ReduceMax(c)"
    split = bench(save(network("(float[1] x) => (y)", body, wide=[384, 384])), "--runs", "1").session["bench"]["split"]
    assert split["compute_ms"] > split["copies_ms"]


def test_what_cannot_be_measured_says_why(save):
    figures = bench(
        save(perceptron()), "--provider", "openvino:device_type=CPU", "--runs", "1", runtime=DEV / "openvino"
    ).session["bench"]
    assert (figures["split"], figures["levels"][0]["gpus"]) == (None, [])
    assert figures["unavailable"]["copies"] == "no output is made in a device's memory"
    assert figures["unavailable"]["gpu"] == "no GPU ran it"


def test_models_side_by_side(save):
    result = bench(save(custom("Nap"), "slow.onnx"), save(custom("Twice"), "fast.onnx"), *NAPPING, "--runs", "40")
    assert [session["label"] for session in result.report["sessions"]] == ["slow.onnx", "fast.onnx"]
    ratio = levels(result, 1)[0]["ratio"]
    assert ratio["low"] <= ratio["value"] <= ratio["high"] < 1
    assert levels(result)[0]["ratio"] is None


def test_runtimes_side_by_side(save):
    result = bench(save(perceptron()), "--provider", "cpu", "--runtime", DEV / "ort-1.16", "--runs", "20")
    old, new = result.report["sessions"]
    assert (old["label"], new["label"]) == ("ORT 1.16.3", "ORT 1.31.1")
    assert (old["bench"]["arena"], new["bench"]["arena"]["device"]) == (None, "Cpu")


def test_what_fell_back_is_not_under_a_gpus_name(save, tmp_path, two_adapters):
    result = bench(save(perceptron()), "--against", "cuda", "--against", "cpu", "--runs", "20", **two_adapters)
    found = [(session["label"], session["verdict"]) for session in result.report["sessions"]]
    assert found == [("webgpu", "accelerated"), ("cpu (fallback)", "fallback"), ("cpu", "cpu")]
    assert result.status == 1
    assert "cuda" not in screen(result, tmp_path).split("TIMES")[1].split("\nerror")[0]


@pytest.fixture
def nvml(two_adapters):
    path = f"{environment()['LD_LIBRARY_PATH']}:{ROOT / 'build/fake_nvml'}"
    return two_adapters | {"LD_LIBRARY_PATH": path, "FAKE_NVML_NAME": "Fake GPU", "FAKE_NVML_BUSY": 25}


def test_a_gpus_figures_and_price(save, tmp_path, nvml):
    result = bench(save(perceptron()), "--runs", "20", "--price-per-hour", "3.6", **nvml, FAKE_NVML_REASONS=0x20)
    (level,) = levels(result)
    (gpu,) = level["gpus"]
    assert (gpu["name"], gpu["duty_cycle"], gpu["clock_mhz"], gpu["power_watts"]) == ("Fake GPU", 0.25, 1200, 70)
    assert (gpu["peak_memory_bytes"], gpu["headroom_bytes"]) == (3000, 5000)
    assert level["price"] == pytest.approx(
        {"per_1000_runs": 1 / level["runs_per_second"], "idle_per_1000_runs": 0.75 / level["runs_per_second"]}
    )
    assert "idle 75% of the time" in result.finding("gpu-idle")
    assert "slowed for heat" in result.finding("throttled")
    assert "25% (device-wide)" in screen(result, tmp_path)


@pytest.mark.parametrize(
    ("flags", "changes", "why"),
    [
        (["--provider", "cuda"], {}, "no GPU ran it"),
        ([], {"FAKE_NVML_NAME": "Another card"}, "cannot be told which"),
        ([], {"FAKE_NVML_CRASH": 1}, "neither NVML"),
    ],
)
def test_no_other_gpus_figures_are_shown(save, nvml, flags, changes, why):
    figures = bench(save(perceptron()), "--runs", "5", *flags, **nvml | changes).session["bench"]
    assert figures["levels"][0]["gpus"] == []
    assert why in figures["unavailable"]["gpu"]


@pytest.mark.parametrize(("crash", "code"), [(1, "runtime-crashed"), (None, "run-failed")])
def test_one_that_fails_late_does_not_stop_the_other(save, crash, code):
    models = save(custom("Late")), save(custom("Twice"))
    result = bench(*models, *NAPPING, "--runs", "200", LATE_CRASH=crash)
    assert (result.status, code in result.codes, levels(result, 1)[0]["latency"]["runs"]) == (1, True, 200)


def test_an_interrupt_keeps_what_was_measured_and_leaves_nothing(save, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [
        WHERERAN,
        "bench",
        save(perceptron()),
        "--runtime",
        WEBGPU,
        "--against",
        "cpu",
        "--duration",
        "60",
        "--json",
    ]
    process = subprocess.Popen(command, env=environment(WHERERAN_TMPDIR=scratch), stdout=subprocess.PIPE)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while len(pids := children.read_text().split()) < 4:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    report = json.loads(process.communicate()[0])
    assert process.returncode == -signal.SIGINT
    assert "interrupted" in [finding["code"] for finding in report["findings"]]
    assert [*scratch.iterdir(), *filter(Path.exists, (Path("/proc", pid) for pid in pids))] == []


def test_long_work_shows_progress(save):
    assert "1 at a time: warming up" in on_a_terminal("bench", save(perceptron()), "--runtime", WEBGPU, "--runs", "5")


def test_every_format_has_the_figures_and_keeps_names_as_text(save, tmp_path):
    outputs = [f"--output={tmp_path}/r.{ending}" for ending in ("json", "html", "md", "xml", "prom")]
    result = bench(save(island(), HOSTILE.replace("/", "") + ".onnx"), save(perceptron()), "--runs", "10", *outputs)
    assert whereran("report", tmp_path / "r.json", "--rejudge", "--json").report == result.report
    for ending in ("html", "md", "xml"):
        text = (tmp_path / f"r.{ending}").read_text()
        assert "needs 90 runs" in text
        assert "\x1b" not in text
    assert (tmp_path / "r.html").read_text().count("<script") == 1
    assert 'verdict="emulated",concurrency="1",rate="",percentile="50"' in (tmp_path / "r.prom").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--runs", "5", "--duration", "1"], "not both"),
        (["--concurrency", "1,0"], "--concurrency"),
        (["--rate", "nan"], "--rate"),
        (["--rate", "1e6", "--duration", "1h"], "arrivals"),
        (["--duration", "soon"], "90s"),
        (["--price-per-hour", "-1"], "--price-per-hour"),
        (["--against", "cdua"], "did you mean cuda"),
        (["--steps", "4"], "Stable Diffusion"),
        (["--dim", "a=1,2", "--dim", "b=1,2,3"], "cycled together"),
        (["--shape", "x=1x32", "--shape", "x=1x33"], "the model wants"),
    ],
)
def test_bad_calls(save, flags, cause):
    assert cause in bench(save(perceptron()), *flags).refusal()
