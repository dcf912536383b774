"""The time that `bench --generate` gives for a token, beside that of a bare loop in C++."""

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.measuring import Command, Row, run
from scripts.places import BIN, DEV, WEBGPU_LIBRARY, WHERERAN

PROMPT, TOKENS, ROUNDS = 16, 32, 3


def rows(folder: Path, rounds: int) -> Iterator[Row]:
    np.save(prompt := folder / "prompt.npy", np.arange(1, PROMPT + 1)[None])
    for name, exporter in (("smollm2", "Optimum"), ("smollm2-genai", "onnxruntime-genai")):
        model = DEV / "generators" / name / "model.onnx"
        flags = ["--provider", "cpu", "--inputs", f"input_ids={prompt}", "--runs", str(ROUNDS), "--json"]
        ours: Command = [WHERERAN, "bench", model, "--generate", str(TOKENS), "--runtime", WEBGPU_LIBRARY, *flags]
        bare: Command = [BIN / "generate", WEBGPU_LIBRARY, model, *map(str, (PROMPT, TOKENS, ROUNDS))]
        times = []
        for turn in range(rounds):
            printed = [run(command) for command in (ours, bare)[:: 1 if turn % 2 else -1]][:: 1 if turn % 2 else -1]
            (generation,), (milliseconds, *tokens) = json.loads(printed[0])["generations"], printed[1].split()
            if generation["tokens"] != list(map(int, tokens)):
                sys.exit(f"bench and the bare loop gave other tokens for {model}")
            times.append((generation["token_p50_ms"], float(milliseconds)))
        ratio = statistics.median(one / other for one, other in times)
        one, other = (f"{statistics.median(pair[side] for pair in times):.1f} ms" for side in (0, 1))
        what = f"A token of SmolLM2 from {exporter} / a bare loop's, the larger over the smaller"
        yield Row(what, one, other, max(ratio, 1 / ratio), 1.05)
