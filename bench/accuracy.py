"""`bench`'s median beside that of a bare loop, and the loop's beside its own."""

import json
import os
import subprocess
from pathlib import Path

import onnx
import onnx.parser

from bench.measuring import Command, Row, run
from scripts.places import BIN, ROOT, WEBGPU_LIBRARY, WHERERAN, with_lavapipe

ELEMENTS = 64
SECONDS = 3
WANTED_NS = 20_000


def chain(path: Path, nodes: int) -> Path:
    """Too small for ORT to spread over threads."""
    names = ["x", *(f"t{i}" for i in range(1, nodes)), "y"]
    body = " ".join(f"{names[i + 1]} = {'Neg' if i % 2 else 'Abs'}({names[i]})" for i in range(nodes))
    text = f'<ir_version: 9, opset_import: ["": 17]> chain (float[1, {ELEMENTS}] x) => (y) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def loop(model: Path, seconds: float) -> Command:
    return [BIN / "latency", WEBGPU_LIBRARY, model, str(ELEMENTS), str(seconds)]


def on_one_core(commands: list[Command]) -> list[str]:
    """All at once, so that the kernel gives them turns of a few milliseconds."""
    core = max(os.sched_getaffinity(0))
    env = with_lavapipe() | {"LD_LIBRARY_PATH": str(ROOT / "build/fake_nvml"), "FAKE_NVML_BUSY": "50"}
    processes = [
        subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: os.sched_setaffinity(0, {core})
        )
        for command in commands
    ]
    return [process.communicate()[0] for process in processes]


def rows(folder: Path, rounds: int) -> list[Row]:
    nodes = 40 * WANTED_NS // int(run(loop(chain(folder / "probe.onnx", 40), SECONDS)))
    model = chain(folder / "short.onnx", nodes)
    flags = ["--provider", "cpu", "--cold-starts", "1", "--duration", str(SECONDS), "--json"]
    ours: Command = [WHERERAN, "bench", model, "--runtime", WEBGPU_LIBRARY, *flags]
    medians = []
    for _ in range(rounds):
        report, bare, control = on_one_core([ours, loop(model, SECONDS + 1), loop(model, SECONDS + 1)])
        medians.append(
            (json.loads(report)["sessions"][0]["timing"]["p50_ms"] * 1000, int(bare) / 1000, int(control) / 1000)
        )

    def row(what: str, side: int) -> Row:
        middle = sorted(medians, key=lambda times: times[side] / times[1])[len(medians) // 2]
        ratio, one, other = middle[side] / middle[1], f"{middle[side]:.1f} µs", f"{middle[1]:.1f} µs"
        return Row(what, one, other, max(ratio, 1 / ratio), 1.03)

    return [
        row("`bench`'s p50 / a bare loop's, the larger over the smaller", 0),
        row("Control: the bare loop / itself", 2),
    ]
