"""Fix each of the onnx package's test models that falls off a provider, and hold the result to its stored outputs.

The results run in Python's ORT on the CPU, and for WebGPU also on that provider. --peers gives the same models to other
tools, and counts the results that whereran then finds to be fully placed and right.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, numpy_helper

from scripts.conformance import run
from scripts.models import ONNX_TEST_DATA
from scripts.places import DEV, WEBGPU_LIBRARY, WHERERAN

Flags = tuple[str | Path, ...]
TARGETS: dict[str, Flags] = {
    "cuda": ("--predict", "--runtime", DEV / "pip-gpu"),
    "webgpu": ("--runtime", WEBGPU_LIBRARY, "--runs", "1"),
}
USUAL_TYPES = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}
PEERS = ("onnxslim", "onnxsim", "onnxscript", "onnx")


@dataclass
class Outcome:
    model: Path
    # "not off", "cured", "improved", "left" or "WRONG"
    kind: str
    detail: str = ""


def usual_models() -> list[Path]:
    def is_usual(path: Path) -> bool:
        graph = onnx.load(path).graph
        return all(value.type.tensor_type.elem_type in USUAL_TYPES for value in (*graph.input, *graph.output))

    paths = sorted(ONNX_TEST_DATA.glob("*/*/model.onnx"))
    return [path for path in paths if "_expanded" not in path.parent.name and is_usual(path)]


def stored(model: Path, kind: str) -> list[Any]:
    files = sorted(model.parent.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda path: (len(path.name), path.name))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in files]


def gives_stored_outputs(path: Path, model: Path) -> bool:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options)
        names = [value.name for value in session.get_inputs()]
        outputs = session.run(None, dict(zip(names, stored(model, "input"), strict=False)))
    except Exception:
        return False
    return all(
        got.shape == wanted.shape and np.allclose(got, wanted, *tolerances(wanted), equal_nan=True)
        for got, wanted in zip(outputs, stored(model, "output"), strict=True)
    )


def tolerances(wanted: Any) -> tuple[float, float]:
    if wanted.dtype.kind != "f":
        return 0, 0
    relative = 1e-2 if wanted.dtype == np.float16 else 1e-3
    return relative, relative / 100 * float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0.01))


def passes_checker(path: Path) -> bool:
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def report_of(command: str, path: Path, model: Path, *flags: str | Path) -> dict[str, Any] | None:
    done = run([WHERERAN, command, path, "--inputs", model.parent / "test_data_set_0", "--json", *flags])
    if done.returncode not in (0, 1, 2, 3) or "could not go on" in done.stderr:
        raise RuntimeError(f"{model}: whereran ended with {done.returncode}: {done.stderr}")
    return json.loads(done.stdout) if done.stdout else None


def fault_of(result: Path, model: Path, session: dict[str, Any]) -> str:
    """What is wrong with a result that is not wrong with its original. ORT itself misses some stored outputs."""
    if not passes_checker(result) and passes_checker(model):
        return "it fails onnx.checker"
    if not gives_stored_outputs(result, model) and gives_stored_outputs(model, model):
        return "it misses the stored outputs"
    return "the provider's outputs differ from the CPU's" if session["outputs"]["result"] == "mismatch" else ""


def is_off(session: dict[str, Any]) -> bool:
    return session["placement"] in ("partial", "none") and len(session["active"]) > 1


def fix(model: Path, flags: Flags) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "fixed.onnx"
        report = report_of("fix", model, model, "--out", result, *flags)
        if report is None or not is_off(report["unfixed"][0]):
            return Outcome(model, "not off")
        left = "; ".join(sorted({f"{node['op']}: {node['why']}" for node in report["fix"]["left"]}))
        if not result.exists():
            return Outcome(model, "left", left)
        if fault := fault_of(result, model, report["sessions"][0]):
            return Outcome(model, "WRONG", fault)
        if not gives_stored_outputs(result, model):
            return Outcome(model, "improved", "ORT misses the stored outputs of the original too")
        return Outcome(model, "cured" if report["sessions"][0]["placement"] == "full" else "improved", left)


def is_cure(result: Path, model: Path, flags: Flags) -> bool:
    report = report_of("check", result, model, *flags)
    if report is None or report["sessions"][0]["placement"] != "full":
        return False
    return gives_stored_outputs(result, model) and not fault_of(result, model, report["sessions"][0])


def cured_by(peer: str, models: list[Path], flags: Flags) -> int:
    with tempfile.TemporaryDirectory() as folder:
        command: list[str | Path] = [DEV / "fix-peers/bin/python", Path(__file__).with_name("run_peer.py")]
        subprocess.run([*command, peer, folder, *models], stdout=subprocess.DEVNULL, check=True)
        results = {model: sorted(Path(folder).glob(f"{index}-*.onnx")) for index, model in enumerate(models)}
        return sum(for_each(models, lambda model: any(is_cure(path, model, flags) for path in results[model])))


def for_each[Result](models: list[Path], work: Callable[[Path], Result]) -> list[Result]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, models))


def fix_all(models: list[Path], target: str) -> list[Outcome]:
    return for_each(models, lambda model: fix(model, TARGETS[target]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--only", default="", help="a regular expression for the models' names")
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    outcomes = fix_all([path for path in usual_models() if re.search(options.only, path.parent.name)], options.target)
    for outcome in outcomes:
        if outcome.kind not in ("not off", "cured"):
            print(f"{outcome.kind} {outcome.model.parent.name}: {outcome.detail}")
    print(dict(Counter(outcome.kind for outcome in outcomes)))
    fallen = [outcome.model for outcome in outcomes if outcome.kind != "not off"]
    for peer in PEERS if options.peers else ():
        print(f"{peer} cures {cured_by(peer, fallen, TARGETS[options.target])} of {len(fallen)}")
    return int(any(outcome.kind == "WRONG" for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
