"""Regenerates the output shown in the docs, and docs/findings, from the built executable."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import models
from scripts.places import DEV, ROOT, WHERERAN, with_lavapipe

FINDINGS = ROOT / "docs/findings"
INDEX_HEAD = """# Findings

`whereran explain CODE` prints each of these pages. `./dev docs` writes them from that command.

| Code | Meaning |
|---|---|
"""


def whereran(*arguments: str | Path, columns: int) -> str:
    env = with_lavapipe() | {"COLUMNS": str(columns)}
    return subprocess.run([WHERERAN, *arguments], env=env, stdout=subprocess.PIPE, text=True, check=False).stdout


def screen_of(*arguments: str | Path) -> str:
    return shown(whereran(*arguments, "--json", columns=0))


def shown(report: str) -> str:
    """With paths from the project's root."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(report.replace(f"{DEV}/", ".dev/"))
        file.flush()
        return whereran("report", file.name, columns=110)


def watched_example() -> str:
    with tempfile.TemporaryDirectory() as folder:
        command: list[str | Path] = [
            WHERERAN,
            "watch",
            "--json",
            "--",
            sys.executable,
            ROOT / "examples/media_pipeline.py",
            "out",
        ]
        env = with_lavapipe() | {"PYTHONPATH": str(ROOT / "python")}
        return shown(subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, check=True).stderr)


def findings_pages() -> dict[str, str]:
    """By file name."""
    pages, index, reserved = {}, INDEX_HEAD, []
    for line in whereran("explain", columns=0).splitlines():
        code, meaning = line.split(maxsplit=1)
        if meaning.endswith("(reserved)"):
            reserved.append(f"`{code}`")
        else:
            pages[f"{code}.md"] = "# " + whereran("explain", code, columns=120)
            index += f"| [{code}]({code}.md) | {meaning} |\n"
    return pages | {
        "README.md": f"{index}\n`--allow` also takes these, which no rule raises:\n{', '.join(reserved)}.\n"
    }


def show_in(page: Path, screen: str) -> None:
    block = re.compile(r"(?<=<!-- output -->\n```text\n).*?(?=^```)", re.DOTALL | re.MULTILINE)
    page.write_text(block.sub(lambda _: screen, page.read_text(), count=1))


def main() -> None:
    show_in(ROOT / "README.md", screen_of("check", models.demo(), "--runtime", DEV / "webgpu"))
    show_in(ROOT / "docs/doctor.md", screen_of("doctor", "--runtime", DEV / "pip-cuda13"))
    show_in(ROOT / "docs/predict.md", screen_of("check", models.demo(), "--predict", "--runtime", DEV / "pip-gpu"))
    full = models.demo().with_name("minilm.onnx")
    full.unlink(missing_ok=True)
    full.symlink_to(models.minilm())
    webgpu: list[str | Path] = ["--runtime", DEV / "webgpu", "--allow", "software-adapter"]
    show_in(ROOT / "docs/bench.md", screen_of("bench", full, *webgpu, "--against", "cpu", "--runs", "100"))
    show_in(ROOT / "docs/compare.md", screen_of("compare", models.demo(), full, "--runtime", DEV / "python"))
    show_in(ROOT / "docs/watch.md", watched_example())
    shutil.rmtree(FINDINGS, ignore_errors=True)
    FINDINGS.mkdir()
    for name, text in findings_pages().items():
        (FINDINGS / name).write_text(text)


if __name__ == "__main__":
    main()
