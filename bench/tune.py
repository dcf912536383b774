"""`tune` on MiniLM beside the defaults and Olive, and how often it sees a gain where there is none."""

import json
import os
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime as ort
from onnx import numpy_helper

from bench.measuring import OFFLINE, Command, Row, run
from scripts import models
from scripts.places import DEV, WHERERAN

NULL_TRIALS = 20
LENGTH = 64
NAMES = ["input_ids", "attention_mask", "token_type_ids"]
ON_CPU: Command = ["--provider", "cpu", "--runtime", DEV / "python", "--json"]
ONE_CORE: Command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]

OLIVE = """
import json, sys
from olive.workflows import run
print(json.dumps(run(json.loads(sys.argv[1])).get_output_models()[0].get_inference_config()))
"""


def tune(model: Path, *flags: str, launcher: Command = ()) -> dict[str, Any]:
    tuning: dict[str, Any] = json.loads(run([*launcher, WHERERAN, "tune", model, *ON_CPU, *flags]))["tuning"]
    return tuning


def false_gains(folder: Path) -> Row:
    """One product on one core and one thread, which no setting can change."""
    text = '<ir_version: 9, opset_import: ["": 17]> one (float[128, 512] x) => (y) { y = MatMul(x, w) }'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(
        numpy_helper.from_array(np.random.default_rng(0).random((512, 512), np.float32), "w")
    )
    onnx.save(model, path := folder / "product.onnx")
    flags = ("--setting", "threads=1", "--budget", "10")
    gains = sum(bool(tune(path, *flags, launcher=ONE_CORE)["chosen"]) for _ in range(NULL_TRIALS))
    return Row("Gains that `tune` reports where there is none / searches", str(gains), "20", gains / NULL_TRIALS, 0.05)


def olives_options(model: Path, folder: Path) -> tuple[ort.SessionOptions, float]:
    """With the seconds that it took."""
    inputs = {"input_names": NAMES, "input_shapes": [[1, LENGTH]] * 3, "input_types": ["int64"] * 3}
    cpu = {"device": "cpu", "execution_providers": ["CPUExecutionProvider"]}
    config = {
        "input_model": {"type": "ONNXModel", "model_path": str(model)},
        "systems": {"local": {"type": "LocalSystem", "accelerators": [cpu]}},
        "data_configs": [{"name": "dummy", "type": "DummyDataContainer", "load_dataset_config": inputs}],
        "passes": {"tune": {"type": "OrtSessionParamsTuning", "data_config": "dummy"}},
        "host": "local",
        "target": "local",
        "output_dir": str(folder / "olive"),
        "cache_dir": str(folder / "olive-cache"),
    }
    start = time.perf_counter()
    command: Command = [*OFFLINE, DEV / "olive/bin/python", "-c", OLIVE, json.dumps(config)]
    found = json.loads(run(command, OLIVE_DISABLE_TELEMETRY="1", HOME=str(folder)).splitlines()[-1]) or {}
    seconds, options = time.perf_counter() - start, ort.SessionOptions()
    kinds = {"execution_mode": ort.ExecutionMode, "graph_optimization_level": ort.GraphOptimizationLevel}
    for key, value in (found.get("session_options") or {}).items():
        if value is not None and key != "extra_session_config":
            setattr(options, key, kinds.get(key, int)(value))
    print(f"Olive chose {found.get('session_options') or 'the defaults'}")
    return options, seconds


def p95_ms(session: ort.InferenceSession) -> float:
    feed, times = {name: np.ones((1, LENGTH), np.int64) for name in NAMES}, []
    for _ in range(45):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(1000 * (time.perf_counter() - start))
    # Its threads spin for a while, which the next session would pay for.
    time.sleep(0.3)
    return float(np.percentile(times[5:], 95))


def minilm(folder: Path, rounds: int) -> list[Row]:
    """Each answer is timed here, in turns, and not taken on its tool's word."""
    model = models.minilm()
    tuning = tune(model, "--dim", f"sequence_length={LENGTH}")
    print(f"tune chose {tuning['chosen'] or 'the defaults'}")
    options, seconds = olives_options(model, folder)
    pasted: dict[str, Any] = {"session": ort.InferenceSession(model)}
    exec(tuning["snippets"]["python"] if tuning["snippets"] else "", pasted)
    sessions = [pasted["session"], ort.InferenceSession(model), ort.InferenceSession(model, options)]
    times = [[p95_ms(session) for session in sessions] for _ in range(3 * rounds)]
    medians = [f"{statistics.median(turn[side] for turn in times):.1f} ms" for side in range(3)]
    ratios = [statistics.median(turn[0] / turn[side] for turn in times) for side in range(3)]
    what = "The time that `tune` took, with its default budget / Olive's session tuning"
    return [
        Row("MiniLM's p95 with `tune`'s answer / with the defaults", medians[0], medians[1], ratios[1], 1.1),
        Row("That p95 / with Olive's answer", medians[0], medians[2], ratios[2], 1.1),
        Row(what, f"{tuning['seconds']:.0f} s", f"{seconds:.0f} s", tuning["seconds"] / seconds, None),
    ]


def planted() -> Row:
    flags = ("--dim", f"sequence_length={LENGTH}", "--setting", "threads=8")
    tuning = tune(models.minilm(), *flags, launcher=ONE_CORE)
    print(f"With too many threads, tune chose {tuning['chosen']}")
    duel = tuning["confirmation"]["duel"]
    tried, given = (duel[side]["p95_ms"] for side in ("tried", "given"))
    what = "MiniLM's p95 on one core, with `tune`'s answer / with 8 threads"
    return Row(what, f"{tried:.1f} ms", f"{given:.1f} ms", tried / given if tuning["chosen"] else 1, 0.97)


def rows(folder: Path, rounds: int) -> list[Row]:
    return [*minilm(folder, rounds), planted(), false_gains(folder)]
