"""Regenerates the output shown in the docs, and docs/findings, from the built executable."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.accuracy import chain
from scripts import models
from scripts.images import Layer, Layout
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


def refusal() -> str:
    """MiniLM is pinned, and then replaced by its quantized export."""
    with tempfile.TemporaryDirectory() as name:
        model, config = Path(name, "model.onnx"), Path(name, "whereran.toml")
        model.symlink_to(models.minilm())
        whereran(
            "lock", model, "--config", config, "--runtime", DEV / "webgpu", "--allow", "software-adapter", columns=0
        )
        model.unlink()
        model.symlink_to(models.demo().resolve())
        return shown(whereran("gate", "--config", config, "--json", columns=0).replace(f"{name}/", ""))


def audit() -> str:
    (site,) = (DEV / "pip-cuda13/lib").glob("python3*/site-packages")
    names = "c.so.6 m.so.6 dl.so.2 rt.so.1 pthread.so.0 stdc++.so.6 gcc_s.so.1 z.so.1"
    system = [*(f"/lib/x86_64-linux-gnu/lib{name}" for name in names.split()), "/lib64/ld-linux-x86-64.so.2"]
    layers: list[Layer] = [
        {path: Path(path) for path in system}
        | {"usr/local/cuda/lib64/libcublas.so.13": site / "nvidia/cu13/lib/libcublas.so.13"},
        {"opt/venv/lib/python3.12/site-packages": site, "tmp/private.whl": 40 * 10**6},
        {"tmp/.wh.private.whl": b""},
    ]
    with tempfile.TemporaryDirectory() as name:
        archive = Layout(Path(name, "layout")).add(layers).copy("docker-archive", "service.tar")
        return shown(
            whereran("image", archive, "--preload", "ort", "--driver", "570", "--json", columns=0).replace(
                f"{name}/", ""
            )
        )


def in_own_folder(*arguments: str | Path) -> str:
    """The screen of a command that writes or names files, with @ for a folder that the screen then leaves out."""
    with tempfile.TemporaryDirectory() as name:
        chain(Path(name, "model.onnx"), 8)
        words = [str(word).replace("@", name) for word in arguments]
        return shown(whereran(*words, "--allow", "software-adapter", "--json", columns=0).replace(f"{name}/", ""))


def findings_pages() -> dict[str, str]:
    """By file name."""
    pages, index = {}, INDEX_HEAD
    for line in whereran("explain", columns=0).splitlines():
        code, meaning = line.split(maxsplit=1)
        pages[f"{code}.md"] = "# " + whereran("explain", code, columns=120)
        index += f"| [{code}]({code}.md) | {meaning} |\n"
    return pages | {"README.md": index}


def show_in(page: Path, *screens: str) -> None:
    block = re.compile(r"(?<=<!-- output -->\n```text\n).*?(?=^```)", re.DOTALL | re.MULTILINE)
    each = iter(screens)
    page.write_text(block.sub(lambda _: next(each), page.read_text(), count=len(screens)))


def main() -> None:
    demo: list[str | Path] = [models.demo(), "--runtime", DEV / "webgpu"]
    fixed = in_own_folder("fix", *demo, "--out", "@/fixed.onnx", "--inexact")
    show_in(ROOT / "README.md", screen_of("check", *demo), fixed[: fixed.index("\nEMULATED")])
    kokoro = models.linked("kokoro.onnx", models.kokoro())
    fixed = in_own_folder("fix", kokoro, "--out", "@/fixed.onnx", "--predict", "--runtime", DEV / "pip-gpu")
    show_in(ROOT / "docs/fix.md", fixed[: fixed.index("\nPREDICTED")])
    show_in(ROOT / "docs/doctor.md", screen_of("doctor", "--runtime", DEV / "pip-cuda13"))
    show_in(ROOT / "docs/predict.md", screen_of("check", models.demo(), "--predict", "--runtime", DEV / "pip-gpu"))
    full = models.linked("minilm.onnx", models.minilm())
    webgpu: list[str | Path] = ["--runtime", DEV / "webgpu", "--allow", "software-adapter"]
    on_cpu: list[str | Path] = ["--runtime", DEV / "python", "--provider", "cpu"]
    loads = ["--generate", "32", "--prompt-tokens", "16,128", "--batch", "1,4"]
    generated = screen_of("bench", DEV / "generators/smollm2", *on_cpu, *loads)
    timed = screen_of("bench", full, *webgpu, "--against", "cpu", "--runs", "100")
    show_in(ROOT / "docs/bench.md", timed, generated[generated.index("GENERATION") :])
    show_in(ROOT / "docs/compare.md", screen_of("compare", models.demo(), full, "--runtime", DEV / "python"))
    tuned = in_own_folder("tune", "@/model.onnx", "--runtime", DEV / "webgpu", "--budget", "30")
    show_in(ROOT / "docs/tune.md", tuned[tuned.index("\n\n", tuned.index("  inputs")) + 2 : tuned.index("\nerror[")])
    compiler: list[str | Path] = ["--provider", "openvino:device_type=CPU", "--runtime", DEV / "openvino-whole"]
    show_in(ROOT / "docs/prebuild.md", in_own_folder("prebuild", full, *compiler, "--out", "@/built"))
    show_in(ROOT / "docs/gate.md", refusal())
    show_in(ROOT / "docs/image.md", audit())
    show_in(ROOT / "docs/watch.md", watched_example())
    shutil.rmtree(FINDINGS, ignore_errors=True)
    FINDINGS.mkdir()
    for name, text in findings_pages().items():
        (FINDINGS / name).write_text(text)


if __name__ == "__main__":
    main()
