"""Where the wall time goes. Only lower bounds are asserted, which a busy machine cannot break."""

import json
import re
import subprocess
import sys

import pytest

from scripts.places import ROOT
from tests.cli.machines import TOOLS
from tests.cli.networks import perceptron
from tests.cli.watching import NATIVE, script, unwatched, watch

STAGES = """
    import threading, whereran
    time.sleep(0.1)
    session = ort.InferenceSession(MODEL, providers=CPU)

    def work():
        with whereran.stage("decode"):
            time.sleep(0.1)
            with whereran.stage('a "name"\\n'):
                time.sleep(0.1)
                [session.run(None, X) for _ in range(20)]

    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    time.sleep(0.1)
"""


def test_stages_name_the_rest(save):
    command = script(save(perceptron()), STAGES)
    assert unwatched(*command).status == 0
    result = watch(*command)
    assert (result.time("stage", "decode")["count"], result.time("inference")["count"]) == (3, 60)
    parts = [
        result.time("start-up"),
        result.time("stage", "decode"),
        result.time("stage", 'a "name"\n'),
        result.time("other"),
    ]
    assert min(part["ms"] for part in parts) > 30
    assert result.time("inference")["ms"] <= result.time("inference")["total_run_ms"] * 1.01
    assert "so a GPU twice as fast saves" in result.stderr


def test_a_stage_has_its_whole_time_and_the_share_of_its_models(save):
    body = """
        import whereran
        session = ort.InferenceSession(MODEL, providers=CPU)
        with whereran.stage("tts"):
            [session.run(None, {"x": np.ones((20000, 32), np.float32)}) for _ in range(20)]
            with whereran.stage("inner"):
                time.sleep(0.1)
    """
    result = watch(*script(save(perceptron()), body))
    stage, inference, inner = result.time("stage", "tts"), result.time("inference"), result.time("stage", "inner")
    assert stage["model_ms"] == pytest.approx(inference["ms"], rel=0.01)
    inside = inference["ms"] + inner["ms"] + stage["ms"]
    assert inside * 0.999 <= stage["total_ms"] <= (inside + result.time("held")["ms"]) * 1.001
    assert re.search(r"stage +whole time +in the models\n +tts +[\d.]+ m?s +[\d.]+%", result.stderr)


def test_the_trace(save, tmp_path):
    model, path = save(perceptron()), tmp_path / "trace.json"
    result = watch(NATIVE, "stage=decode", "cpu", f"load={model}", "threads=10", "async=2", flags=["--trace", path])
    events = json.loads(path.read_text())["traceEvents"]
    runs = [event for event in events if event["name"] == str(model)]
    assert [sum(event["ph"] == phase for event in runs) for phase in "Xbe"] == [40, 2, 2]
    assert len({event["tid"] for event in runs if event["ph"] == "X"}) == 4
    (stage,) = (event for event in events if event.get("cat") == "stage")
    assert (stage["name"], stage["dur"] / 1000) == ("decode", pytest.approx(result.time("stage")["ms"], abs=0.01))
    assert [event["args"] for event in events if event["ph"] == "M"] == [{"name": "application"}]
    assert max(event.get("ts", 0) for event in events) / 1000 <= result.report["application"]["wall_ms"]


def test_the_runs_of_a_process_that_is_killed_are_kept(save):
    body = """
        import whereran
        session = ort.InferenceSession(MODEL, providers=CPU)
        [session.run(None, X) for _ in range(25)]
        with whereran.stage("last"):
            os.kill(os.getpid(), 9)
    """
    result = watch("sh", "-c", '"$@"; sleep 2', "sh", *script(save(perceptron()), body))
    assert result.session["timing"]["runs"] == 25
    assert result.time("other")["ms"] > result.time("stage")["ms"]


def test_the_header_serves_plain_c(tmp_path):
    source = '#include <whereran/stage.h>\nint main(void) { whereran_end(whereran_begin("in c")); return 0; }'
    flags = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        "-no-pie",
        f"-I{ROOT / 'include'}",
        "-xc",
        "-",
        "-ldl",
    ]
    subprocess.run(
        [TOOLS / "x86_64-conda-linux-gnu-gcc", *flags, "-o", tmp_path / "c"], input=source, text=True, check=True
    )
    assert unwatched(tmp_path / "c").status == 0
    assert watch(tmp_path / "c").time("stage", "in c")["count"] == 1


def test_the_media_pipeline(tmp_path):
    result = watch(sys.executable, ROOT / "examples/media_pipeline.py", tmp_path)
    assert (result.status, result.stdout, result.time("inference")["count"]) == (0, "wrote 3 shots\n", 90)
    stages = [part["name"] for part in result.report["application"]["time"] if part["on"] == "stage"]
    assert stages == ["decode", "segment", "infer", "export"]
