"""How often a healthy service is refused."""

import json
import subprocess
from pathlib import Path

from bench.accuracy import chain
from bench.measuring import Row, run
from scripts.places import WEBGPU_LIBRARY, WHERERAN, with_lavapipe

STARTS = 200


def rows(folder: Path) -> list[Row]:
    flags: list[str | Path] = [
        chain(folder / "served.onnx", 8),
        "--runtime",
        WEBGPU_LIBRARY,
        "--allow",
        "software-adapter",
    ]
    p95 = json.loads(run([WHERERAN, "bench", *flags, "--json"]))["sessions"][0]["timing"]["p95_ms"]
    config = folder / "whereran.toml"
    run([WHERERAN, "lock", *flags, "--config", config])
    config.write_text(config.read_text().replace("# p95_ms = 40", f"p95_ms = {2 * p95}"))
    gate: list[str | Path] = [WHERERAN, "gate", "--config", config, "--", "true"]
    ends = [
        subprocess.run(gate, env=with_lavapipe(), capture_output=True, text=True, check=False) for _ in range(STARTS)
    ]
    refusals = [end.stderr for end in ends if end.returncode != 0]
    print(*refusals[:1], sep="", end="")
    what = "Healthy starts that `gate` refuses, with a budget of twice the p95 / starts"
    return [Row(what, str(len(refusals)), str(STARTS), len(refusals) / STARTS, 0)]
