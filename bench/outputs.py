"""The error rates of the rule for outputs: faults that it passes, and alarms on healthy models."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from PIL import Image, ImageDraw, ImageFont

from bench.faults import INNER_FAULTS, OUTPUT_FAULTS, Array, Inputs, middle_product, planted, value_of
from bench.measuring import Row
from scripts import conformance, models
from scripts.places import DEV, WEBGPU_LIBRARY, WHERERAN, with_lavapipe

CPU = ("--runtime", DEV / "python", "--provider", "cpu")
WEBGPU = ("--runtime", WEBGPU_LIBRARY, "--runs", "1")
OPENVINO = ("--runtime", DEV / "openvino", "--provider", "openvino:device_type=CPU", "--runs", "1")
ALARMS = {"output-mismatch", "outputs-unchecked", "blank-output", "not-comparable"}
# "Where did the model really run?" in MiniLM's vocabulary, and "Hello, world." in Piper's.
SENTENCE = [101, 2073, 2106, 1996, 2944, 2428, 2448, 1029, 102]
PHONEMES = [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 8, 0, 3, 0, 35, 0, 120, 0, 62, 0, 24, 0, 17, 0, 10, 0, 2]


@dataclass
class Subject:
    name: str
    model: Path
    inputs: Inputs
    # Published exports in a coarser arithmetic.
    exports: tuple[Path, ...] = ()


def picture(width: int, height: int, angle: int = 0) -> Array:
    image = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(image).text((6, height // 2 - 16), "where it ran", "black", ImageFont.load_default(30))
    pixels: Array = (np.asarray(image.rotate(angle), np.float32) / 127.5 - 1).transpose(2, 0, 1)[None]
    return pixels


def subjects() -> Iterator[Subject]:
    ids = np.array([SENTENCE])
    text = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    yield Subject("MiniLM", models.minilm(), text, (models.minilm_fp16(), models.minilm("model_quantized.onnx")))
    heard = np.random.default_rng(0).normal(size=(1, 100, 384)).astype(np.float32)
    prompt: Inputs = {"input_ids": np.array([[50258, 50259, 50359, 50363]]), "encoder_hidden_states": heard}
    yield Subject("Whisper's decoder", models.whisper_first_step(), prompt)
    mel = np.sin(np.arange(80)[:, None] / 5 + np.arange(3000) / 40, dtype=np.float32)[None] / 2
    yield Subject("Whisper's encoder", models.whisper("encoder_model.onnx"), {"input_features": mel})
    voice = {"input": np.array([PHONEMES]), "input_lengths": np.array([len(PHONEMES)])}
    yield Subject("Piper", models.piper(), voice | {"scales": np.array([0, 1, 0], np.float32)})
    yield Subject("RapidOCR's detector", models.rapidocr("det"), {"x": picture(256, 128)})
    yield Subject("RapidOCR's recogniser", models.rapidocr("rec"), {"x": picture(192, 48)})
    # Turned so far that it is not sure: a softmax that is saturated hides what comes before it.
    turned = np.concatenate([picture(192, 48, angle) for angle in (0, 60, 90, 120, 180)])
    yield Subject("RapidOCR's classifier", models.rapidocr("cls"), {"x": turned})


def outcome(*arguments: str | Path) -> str:
    """What whereran says of the outputs: match, mismatch or not-compared."""
    done = subprocess.run([WHERERAN, *arguments, "--json"], env=with_lavapipe(), capture_output=True, check=False)
    outputs = json.loads(done.stdout)["sessions"][0]["outputs"]
    print(f"    {outputs['result']}: {outputs['detail']} ({outputs['largest_error']})", file=sys.stderr)
    return str(outputs["result"])


def planted_faults(subject: Subject, model: Path, inputs: Path, folder: Path) -> Iterator[str]:
    healthy, faulty = onnx.load(model), folder / "faulty.onnx"
    for tensor, faults in ((middle_product(healthy), INNER_FAULTS), (healthy.graph.output[0].name, OUTPUT_FAULTS)):
        value = value_of(healthy, tensor, subject.inputs)
        for name, fault in faults.items():
            print(f"{subject.name}, {model.name}: {name}", file=sys.stderr)
            onnx.save(planted(healthy, tensor, fault(value)), faulty)
            yield outcome("compare", faulty, model, *CPU, "--inputs", inputs)


def healthy_runs(subject: Subject, inputs: Path) -> Iterator[str]:
    for model in (subject.model, *subject.exports):
        for provider in (WEBGPU, OPENVINO):
            for given in (("--inputs", inputs), ()):
                print(f"{subject.name}, {model.name}: healthy, {Path(provider[1]).name} {given}", file=sys.stderr)
                yield outcome("check", model, *provider, *given)


def onnx_test_models() -> Row:
    reports = [result.report for result in conformance.compare_all(conformance.all_models()) if result.report]
    comparisons = [(report, report["evidence"]["sessions"][0]["seen"]["comparison"]) for report in reports]
    compared = [report for report, comparison in comparisons if comparison and not comparison["no_reference_message"]]
    alarmed = [report for report in compared if ALARMS & {finding["code"] for finding in report["findings"]}]
    for report in alarmed:
        print(f"{report['sessions'][0]['model']}: {report['sessions'][0]['outputs']['detail']}", file=sys.stderr)
    what = "ONNX's test models that do not match / those that ran on WebGPU and on the CPU"
    return Row(what, str(len(alarmed)), f"{len(compared):,}", len(alarmed) / len(compared), 0)


def rows(folder: Path) -> Iterator[Row]:
    faults: Counter[str] = Counter()
    healthy: Counter[str] = Counter()
    for subject in subjects():
        np.savez(inputs := folder / "inputs.npz", allow_pickle=False, **subject.inputs)
        for model in (subject.model, *subject.exports):
            faults.update(planted_faults(subject, model, inputs, folder))
        healthy.update(healthy_runs(subject, inputs))
    for what, tally, right in (
        ("Planted faults that are not called a mismatch / faults", faults, "mismatch"),
        ("Healthy runs that do not match / runs", healthy, "match"),
    ):
        yield Row(what, str(tally.total() - tally[right]), str(tally.total()), 1 - tally[right] / tally.total(), 0)
    yield onnx_test_models()
