"""Measures each command beside its baseline, and fails if a target is missed."""

import argparse
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from bench import accuracy, fix, gate, generation, image, outputs, scaling, tune, watch
from bench.measuring import MB, OFFLINE, Command, Row, peak_megabytes, race, run
from scripts import models
from scripts.places import BIN, DEV, WEBGPU_LIBRARY, WHERERAN, with_lavapipe

POLYGRAPHY = DEV / "polygraphy"


def chain(path: Path, width: int, layers: int) -> Path:
    body = " ".join(f"m{i} = MatMul(t{i}, w{i}) t{i + 1} = Relu(m{i})" for i in range(layers))
    signature = f"(float[1, {width}] t0) => (float[1, {width}] t{layers})"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> chain {signature} {{ {body} }}')
    random = np.random.default_rng(0)
    for i in range(layers):
        weight = (random.random((width, width), np.float32) - 0.5) / width**0.5
        model.graph.initializer.append(numpy_helper.from_array(weight.astype(np.float32), f"w{i}"))
    onnx.save(model, path)
    return path


def check(model: Path, runtime: Path, *flags: str) -> list[str | Path]:
    return [WHERERAN, "check", model, "--runtime", runtime, "--allow", "software-adapter", *flags]


def against_polygraphy(folder: Path, rounds: int) -> list[Row]:
    model = chain(folder / "small.onnx", 64, 2)
    peer: Command = [POLYGRAPHY / "bin/python", POLYGRAPHY / "bin/polygraphy", "run", model, "--onnxrt"]
    on_cpu = check(model, POLYGRAPHY, "--provider", "cpu")
    return [
        race("Small model, same runtime and provider (CPU) / Polygraphy", on_cpu, peer, 0.5, rounds),
        race("Small model, on WebGPU / Polygraphy on the CPU", check(model, WEBGPU_LIBRARY), peer, 0.5, rounds),
    ]


def against_bare_program(rounds: int) -> Row:
    """The bare program gets one first run and the warm runs of the check, and the fewest CPU runs that it makes."""
    model = models.minilm()
    command = check(model, WEBGPU_LIBRARY)
    runs = json.loads(run([*command, "--json"]))["sessions"][0]["timing"]["runs"]
    bare: Command = [BIN / "bare", WEBGPU_LIBRARY, model, "run", str(1 + runs), "2"]
    return race(f"MiniLM, {runs} warm runs / bare program", [*command, "--runs", str(runs)], bare, 1.5, rounds)


def prediction(folder: Path, rounds: int) -> list[Row]:
    """onnx's ResNet-50 computes its weights, so ORT has to fold them. The second stores them, as exports do."""
    library = next((DEV / "pip-gpu/onnxruntime/capi").glob("libonnxruntime.so.1*"))
    light, stored = models.ONNX_TEST_DATA / "light/light_resnet50.onnx", folder / "resnet50.onnx"
    model = onnx.load(light)
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    random = np.random.default_rng(0)
    for node in [node for node in model.graph.node if node.op_type == "ConstantOfShape"]:
        model.graph.initializer.append(
            numpy_helper.from_array(random.random(shapes[node.input[0]], np.float32), node.output[0])
        )
        model.graph.node.remove(node)
    model.ir_version = 7
    onnx.save(model, stored)
    in_python = "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1])"
    voices = [
        race(
            f"`--predict` on {name} / a bare CPU session in Python",
            check(path, library, "--predict", "--allow", "cpu-nodes"),
            [sys.executable, "-c", in_python, path],
            1.5,
            rounds,
        )
        for name, path in (("Piper", models.piper()), ("Kokoro", models.kokoro()))
    ]
    return voices + [
        race(
            f"`--predict` on {name} / a bare session over the stand-ins",
            check(path, library, "--predict"),
            [BIN / "bare_cuda", library, path],
            1.3,
            rounds,
        )
        for name, path in (("`onnx`'s ResNet-50", light), ("the same with stored weights", stored))
    ]


def megabytes_written(command: Command) -> float:
    """The largest that the scratch folder gets. No file, there or anywhere, may pass 1% of a gigabyte."""
    largest = 0
    with tempfile.TemporaryDirectory() as scratch:
        process = subprocess.Popen(
            command,
            env=with_lavapipe() | {"WHERERAN_TMPDIR": scratch},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7)),
            stdout=subprocess.PIPE,
            text=True,
        )
        while process.poll() is None:
            try:
                largest = max(largest, sum(file.stat().st_size for file in Path(scratch).glob("*/*")))
            except FileNotFoundError:
                continue
            time.sleep(0.002)
        screen = process.communicate()[0]
    if process.returncode != 0 or "analysis-incomplete" in screen:
        sys.exit(f"the check did not finish with small files only:\n{screen}")
    return largest / MB


def large_model(folder: Path) -> list[Row]:
    model = chain(folder / "large.onnx", 2048, 60)
    size = model.stat().st_size / MB
    memory = peak_megabytes([BIN / "read_graph", model])
    peer = peak_megabytes([sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", model])
    written = megabytes_written(check(model, WEBGPU_LIBRARY, "--provider", "cpu", "--runs", "1"))
    return [
        Row("Memory to read a 1 GB graph / `onnx.load`", f"{memory:.0f} MB", f"{peer:,.0f} MB", memory / peer, 0.05),
        Row("Memory to read a 1 GB graph / 50 MB", f"{memory:.0f} MB", "50 MB", memory / 50, 1),
        Row("Scratch files of its check / the model", f"{written:.2f} MB", f"{size:,.0f} MB", written / size, 0.01),
    ]


def against_env_doctor(rounds: int) -> Row:
    """Both run with no network, so that the peer does not wait for its online database, and both find faults."""
    allowed = "library-not-on-path,driver-missing,container-no-gpu"
    doctor: Command = [*OFFLINE, WHERERAN, "doctor", "--runtime", DEV / "pip-cuda13", "--allow", allowed]
    peer: Command = [*OFFLINE, DEV / "env-doctor/bin/env-doctor", "check"]
    return race("`doctor` on pip's CUDA 13, with its trial of a fix / `env-doctor check`", doctor, peer, 0.2, rounds)


def logs(folder: Path, rounds: int) -> list[Row]:
    """ORT's own verbose log of MiniLM, repeated."""
    command: Command = [BIN / "bare", WEBGPU_LIBRARY, models.minilm(), "log"]
    sample = subprocess.run(command, env=with_lavapipe(), capture_output=True, check=True).stderr
    small, large, wide = folder / "small.log", folder / "large.log", folder / "wide.log"
    small.write_bytes(sample * (10**7 // len(sample)))
    large.write_bytes(small.read_bytes() * 100)
    wide.write_bytes((small.read_text() * 20).encode("utf-16"))

    def doctor(log: Path) -> Command:
        return [WHERERAN, "doctor", "--log", log]

    rows = []
    for what, log in (("UTF-8", large), ("UTF-16", wide)):
        size, seconds = log.stat().st_size / MB, []
        for _ in range(rounds):
            start = time.perf_counter()
            run(doctor(log))
            seconds.append(time.perf_counter() - start)
        speed = size / statistics.median(seconds)
        rows.append(
            Row(
                f"Time for {size:,.0f} MB of {what} log / at 200 MB/s", f"{speed:,.0f} MB/s", "200 MB/s", 200 / speed, 1
            )
        )
    rows.append(
        race("The UTF-8 log / `grep -c` for one word", doctor(large), ["grep", "-c", "kernel", large], None, rounds)
    )
    memory = [peak_megabytes(doctor(log)) for log in (large, small)]
    return [
        *rows,
        Row(
            "Memory for that log / for 1% of it",
            f"{memory[0]:.0f} MB",
            f"{memory[1]:.0f} MB",
            memory[0] / memory[1],
            1.1,
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--only",
        choices=[
            "check",
            "fix",
            "outputs",
            "predict",
            "doctor",
            "watch",
            "bench",
            "generate",
            "gate",
            "image",
            "tune",
            "scaling",
        ],
    )
    options = parser.parse_args()
    rounds, rows = options.rounds, []
    print(f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, WebGPU on lavapipe\n")
    print("| What / baseline | whereran | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        if options.only in (None, "check"):
            rows += [*against_polygraphy(Path(name), rounds), against_bare_program(rounds), *large_model(Path(name))]
        if options.only in (None, "fix"):
            rows += fix.rows(Path(name), rounds)
        if options.only in (None, "outputs"):
            rows += outputs.rows(Path(name))
        if options.only in (None, "predict"):
            rows += prediction(Path(name), rounds)
        if options.only in (None, "doctor"):
            rows += [against_env_doctor(rounds), *logs(Path(name), rounds)]
        if options.only in (None, "watch"):
            rows += watch.rows(Path(name), rounds)
        if options.only in (None, "bench"):
            rows += accuracy.rows(Path(name), rounds)
        if options.only in (None, "generate"):
            rows += generation.rows(Path(name), rounds)
        if options.only in (None, "gate"):
            rows += gate.rows(Path(name))
        if options.only in (None, "image"):
            rows += image.rows(Path(name), rounds)
        if options.only in (None, "tune"):
            rows += tune.rows(Path(name), rounds)
        if options.only in (None, "scaling"):
            rows += scaling.rows(Path(name))
    print("\n".join(row.line() for row in rows))
    return int(any(row.is_missed() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
