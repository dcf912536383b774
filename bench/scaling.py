"""How time and memory grow from 10,000 nodes to 100,000."""

import statistics
import time
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from bench.measuring import Command, Row, peak_megabytes, run
from scripts.places import BIN, WEBGPU_LIBRARY, WHERERAN

SIZES = (10_000, 100_000)


def chain(path: Path, nodes: int) -> Path:
    """WebGPU has no Hardmax, so there is an island for each 1,000 nodes."""
    ops = ["Hardmax" if i % 1000 == 500 else ("Neg", "Abs")[i % 2] for i in range(nodes)]
    ends = [[helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, [2, 16])] for i in (0, nodes)]
    graph = helper.make_graph(
        [helper.make_node(op, [f"t{i}"], [f"t{i + 1}"]) for i, op in enumerate(ops)], "chain", ends[0], ends[1]
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def seconds(command: Command) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def growth(what: str, commands: list[Command], rounds: int) -> list[Row]:
    """The two sizes take turns, so that a change in the machine's speed meets both."""
    times = [[seconds(command) for command in commands] for _ in range(rounds)]
    small, large = (statistics.median(column) for column in zip(*times, strict=True))
    least, most = (peak_megabytes(command) for command in commands)
    return [
        Row(
            f"{what} at 100,000 nodes / 10 times that at 10,000",
            f"{large:.2f} s",
            f"{10 * small:.2f} s",
            large / small / 10,
            1.5,
        ),
        Row("Memory for the row above", f"{most:.0f} MB", f"{10 * least:.0f} MB", most / least / 10, 1.5),
    ]


def rows(folder: Path) -> list[Row]:
    models = [chain(folder / f"chain{nodes}.onnx", nodes) for nodes in SIZES]
    flags: Command = ["--runtime", WEBGPU_LIBRARY, "--runs", "1", "--allow", "software-adapter,cpu-nodes"]
    checks: list[Command] = [[WHERERAN, "check", model, *flags, "--output", f"{model}.json"] for model in models]
    reports: list[Command] = [
        [WHERERAN, "report", f"{model}.json", "--rejudge", "--output", f"{model}.html"] for model in models
    ]
    return [
        *growth("Reading a graph", [[BIN / "read_graph", model] for model in models], 15),
        *growth("`check` on WebGPU", checks, 1),
        *growth("`report --rejudge` to HTML", reports, 3),
    ]
