"""What `watch` costs an application."""

import json
import statistics
import sys
from pathlib import Path

import onnx
import onnx.parser

from bench.measuring import MB, Command, Row, run, take_turns
from scripts.places import BIN, ROOT, WEBGPU_LIBRARY, WHERERAN

MANY_RUNS = 10_000_000


def watched(command: Command, *flags: str | Path) -> Command:
    return [WHERERAN, "watch", *flags, "--", *command]


def added_to_a_run(language: str, command: Command, target_us: float) -> Row:
    """Both sides run in one watched process, in turns, because two processes differ by more than the cost."""
    rounds = [[float(word) / 1000 for word in line.split()] for line in run(watched(command)).splitlines()]
    added = statistics.median(wrapped - own for wrapped, own in rounds)
    own = statistics.median(own for _, own in rounds)
    what = f"Added to a run of {own:.1f} µs, {language} / {target_us:g} µs"
    return Row(what, f"{added:.2f} µs", f"{target_us:g} µs", added / target_us, 1)


def added_to_a_job(language: str, command: Command, rounds: int) -> Row:
    """From start to exit, so with the report too."""
    times = take_turns(watched(command), command, 3 * rounds)
    added = statistics.median(ours - own for ours, own in times) * 1000
    own = statistics.median(own for _, own in times) * 1000
    return Row(f"Added to a job of {own:.0f} ms, {language} / 30 ms", f"{added:.1f} ms", "30 ms", added / 30, 1)


def over_many_runs(loop: Command, folder: Path) -> list[Row]:
    report = folder / "watched.json"
    few, many = (
        [float(word) for word in run(watched([*loop, str(runs)], "--output", report)).split()]
        for runs in (MANY_RUNS // 10, MANY_RUNS)
    )
    counted = json.loads(report.read_text())["sessions"][0]["timing"]["runs"]
    if counted != MANY_RUNS:
        sys.exit(f"watch counted {counted} of {MANY_RUNS} runs")
    rows = []
    for index, whose in ((1, "The application's"), (2, "whereran's")):
        sizes = [f"{figures[index] * 1024 / MB:.1f} MB" for figures in (many, few)]
        rows.append(
            Row(
                f"{whose} memory after 10 million runs / after 1 million",
                sizes[0],
                sizes[1],
                many[index] / few[index],
                1.02,
            )
        )
    return rows


def rows(folder: Path, rounds: int) -> list[Row]:
    model = folder / "neg.onnx"
    text = '<ir_version: 9, opset_import: ["": 17]> neg (float[1] x) => (float[1] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), model)
    native: Command = [BIN / "loop", WEBGPU_LIBRARY, model]
    python: Command = [sys.executable, ROOT / "bench/loop.py", model]
    return [
        added_to_a_run("C++", [*native, "50000", "41"], 1),
        added_to_a_run("Python", [*python, "10000", "41"], 3),
        added_to_a_job("C++", [*native, "1"], rounds),
        added_to_a_job("Python", [*python, "1", "1"], rounds),
        *over_many_runs(native, folder),
    ]
