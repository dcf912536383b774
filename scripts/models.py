"""Real networks for the demo, the tests and the benchmarks. `python -m scripts.models` prints the demo's path."""

import sys
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from scripts.places import DEV

CACHE = DEV / "models"
ONNX_TEST_DATA = Path(onnx.__file__).parent / "backend/test/data"


def download(repository: str, file: str) -> Path:
    return Path(hf_hub_download(repository, file, cache_dir=CACHE))


def minilm(file: str = "model.onnx") -> Path:
    return download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")


def minilm_fp16() -> Path:
    """The published export. Where the hub does not offer it, the float32 one converted by ORT's own tool."""
    try:
        return minilm("model_fp16.onnx")
    except EntryNotFoundError:
        from onnxruntime.transformers.float16 import convert_float_to_float16

        path = CACHE / "minilm_converted_to_fp16.onnx"
        if not path.exists():
            unfinished = path.with_suffix(".part.onnx")
            onnx.save(convert_float_to_float16(onnx.load(minilm()), keep_io_types=True), unfinished)
            unfinished.replace(path)
        return path


def piper() -> Path:
    return download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def piper_settings() -> Path:
    return download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json")


def kokoro(file: str = "model.onnx") -> Path:
    return download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{file}")


def whisper(file: str) -> Path:
    return download("Xenova/whisper-tiny", f"onnx/{file}")


def whisper_folder() -> Path:
    """With its settings, and its encoder and merged decoder in `onnx`."""
    for file in ("encoder_model.onnx", "decoder_model_merged.onnx"):
        whisper(file)
    download("Xenova/whisper-tiny", "preprocessor_config.json")
    return download("Xenova/whisper-tiny", "config.json").parent


def whisper_first_step() -> Path:
    """The branch of the merged decoder that has no cache, as a model of its own that gives the logits."""
    path = CACHE / "whisper_first_step.onnx"
    if not path.exists():
        model = onnx.load(whisper("decoder_model_merged.onnx"))
        (choice,) = (node for node in model.graph.node if node.op_type == "If")
        (branch,) = (attribute.g for attribute in choice.attribute if attribute.name == "else_branch")
        weights = [*model.graph.initializer, *branch.initializer]
        graph = onnx.helper.make_graph(branch.node, "first_step", model.graph.input[:2], branch.output[:1], weights)
        unfinished = path.with_suffix(".part.onnx")
        onnx.save(onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=8), unfinished)
        unfinished.replace(path)
    return path


def rapidocr(part: str) -> Path:
    """det, cls or rec, from the package's own files."""
    (path,) = DEV.glob(f"rapidocr/lib/*/site-packages/rapidocr/models/*_{part}_*.onnx")
    return path


def linked(name: str, model: Path) -> Path:
    """A short path to it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    (CACHE / name).unlink(missing_ok=True)
    (CACHE / name).symlink_to(model)
    return CACHE / name


def demo() -> Path:
    """Quantized MiniLM, which shows a real fallback; with no hub in reach, onnx's ResNet-50."""
    try:
        return linked("minilm_quantized.onnx", minilm("model_quantized.onnx"))
    except Exception as error:
        print(f"cannot download MiniLM ({type(error).__name__}), so the demo uses ResNet-50", file=sys.stderr)
        return linked("resnet50.onnx", ONNX_TEST_DATA / "light/light_resnet50.onnx")


if __name__ == "__main__":
    print(demo())
