"""Models that generate tokens, with their published weights, in the layouts that people serve.

`python scripts/export_generators.py OUT_DIR` writes these folders there:
  smollm2        SmolLM2-135M-Instruct, by Optimum
  smollm2-genai  the same, by onnxruntime-genai's model builder
  whisper        Whisper tiny, by Optimum, with a decoder for the first step and another for the cached ones
"""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from optimum.exporters.onnx import main_export

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main(folder: Path) -> None:
    main_export(SMOLLM2, folder / "smollm2", task="text-generation-with-past", do_validation=False)
    task = "automatic-speech-recognition-with-past"
    main_export("openai/whisper-tiny", folder / "whisper", task=task, do_validation=False, no_post_process=True)
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "fp32", "-e", "cpu"]
    places = ["-i", str(local_copy(SMOLLM2)), "-o", str(folder / "smollm2-genai"), "-c", str(folder / "cache")]
    subprocess.run([*builder, *places, "--extra_options", "hf_token=false"], check=True)


def local_copy(repository: str) -> Path:
    return Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
