"""Compare the placement that watch works out while a program runs with the one that check finds.

watch has only ORT's record of assignments and a CPU session to go by, and check has the provider's final graph.
"""

import argparse
import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.conformance import all_models, run, sample
from scripts.places import BIN, WEBGPU_LIBRARY, WHERERAN

# After SIGTERM, watch keeps off the device, as it does beside a service.
LOAD_AND_BE_TERMINATED = '"$@" 2>/dev/null; (kill $PPID); exec sleep 60'


def placements(model: Path, runtime: Path = WEBGPU_LIBRARY) -> tuple[str, str] | None:
    """check's, and then watch's. None if the provider makes no session."""
    command: list[str | Path] = ["sh", "-c", LOAD_AND_BE_TERMINATED, "sh", BIN / "bare", runtime, model, "log"]
    watched = json.loads(run([WHERERAN, "watch", "--json", "--", *command]).stderr)["sessions"]
    if not watched or not watched[0]["active"]:
        return None
    checked = run([WHERERAN, "check", model, "--runtime", runtime, "--runs", "1", "--json"]).stdout
    return (json.loads(checked)["sessions"][0]["placement"], watched[0]["placement"]) if checked else None


def compare_all(models: list[Path], runtime: Path = WEBGPU_LIBRARY) -> dict[Path, tuple[str, str]]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pairs = pool.map(lambda model: placements(model, runtime), models)
        return {model: pair for model, pair in zip(models, pairs, strict=True) if pair}


def contradicts(checked: str, watched: str) -> bool:
    return watched not in (checked, "unknown")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="compare only this many models, always the same ones")
    parser.add_argument("--runtime", type=Path, default=WEBGPU_LIBRARY, help="a libonnxruntime.so that has WebGPU")
    options = parser.parse_args()
    pairs = compare_all(sample(options.sample) if options.sample else all_models(), options.runtime)
    for model, (checked, watched) in pairs.items():
        if checked != watched:
            print(f"{model.parent.name if model.stem == 'model' else model.stem}: check {checked}, watch {watched}")
    print(f"{len(pairs)} models: {dict(Counter('/'.join(pair) for pair in pairs.values()).most_common())}")
    return int(any(contradicts(*pair) for pair in pairs.values()))


if __name__ == "__main__":
    sys.exit(main())
