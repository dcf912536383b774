"""Predict each of the onnx package's test models. One that the CPU provider loads must get a placement."""

import argparse
import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.conformance import all_models, run
from scripts.places import DEV, WHERERAN


def predict(model: Path, runtime: Path) -> str:
    """Its placement, "not loaded", or what FAILED."""
    check: list[str | Path] = [WHERERAN, "check", model, "--runtime", runtime, "--json"]
    done = run([*check, "--predict"])
    report = json.loads(done.stdout) if done.stdout else None
    if report and report["evidence"]["sessions"][0]["ending"]["end"] != "finished":
        return f"FAILED: {report['evidence']['sessions'][0]['ending']}"
    if report and report["sessions"][0]["active"] == ["cuda", "cpu"]:
        return str(report["sessions"][0]["placement"])
    on_cpu = run([*check, "--provider", "cpu", "--runs", "1"]).stdout
    if not on_cpu or not json.loads(on_cpu)["sessions"][0]["active"]:
        return "not loaded"
    # The provider itself refuses some models, as it would on a GPU.
    messages = [finding["message"] for finding in report["findings"]] if report else [done.stderr]
    return "refused by the provider" if "refuses this model" in messages[0] else f"FAILED: {messages}"


def predict_all(models: list[Path], runtime: Path) -> dict[Path, str]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip(models, pool.map(lambda model: predict(model, runtime), models), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", type=Path, default=DEV / "pip-gpu")
    outcomes = predict_all(all_models(), parser.parse_args().runtime)
    for model, outcome in outcomes.items():
        if outcome not in ("full", "partial", "none", "not loaded"):
            print(f"{model.parent.name}: {outcome}")
    print(dict(Counter(outcome.partition(":")[0] for outcome in outcomes.values())))
    return int(any(outcome.startswith("FAILED") for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
