"""`image` beside dive and bare decompression, on pip's real ONNX Runtime and CUDA libraries."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

from bench.measuring import MB, Command, Row, peak_megabytes, race
from scripts.images import TOOLS, Layer, Layout
from scripts.places import DEV, WHERERAN

ALLOWED = "library-missing,library-not-on-path"


def audit(target: Path) -> Command:
    return [WHERERAN, "image", target, "--allow", ALLOWED]


def decompress(layout: Path, tool: str) -> Command:
    blobs = [blob for blob in (layout / "blobs/sha256").iterdir() if blob.stat().st_size > MB]
    return [TOOLS / tool if tool == "zstd" else tool, "--test", "--quiet", *blobs]


def enlarge(layout: Path) -> float:
    """Adds 360,000 files of 50 kB, in one zstd layer. Returns the gigabytes added."""
    with subprocess.Popen([TOOLS / "zstd", "-1", "-qo", layout / "blobs/sha256/filler"], stdin=subprocess.PIPE) as zstd:
        assert zstd.stdin is not None
        for i in range(360_000):
            entry = tarfile.TarInfo(f"opt/data/package_{i // 40}/module_of_some_length_{i}.py")
            entry.size = 98 * 512
            zstd.stdin.write(entry.tobuf() + bytes(entry.size))
        zstd.stdin.write(bytes(1024))
    file = (
        layout / "blobs" / json.loads((layout / "index.json").read_text())["manifests"][0]["digest"].replace(":", "/")
    )
    manifest = json.loads(file.read_text())
    manifest["layers"].append({"digest": "sha256:filler"})
    file.write_text(json.dumps(manifest))
    return 360_000 * 98 * 512 / 1e9


def rows(folder: Path, rounds: int) -> list[Row]:
    layers: list[Layer] = [{"opt/venv/lib": DEV / "pip-cuda13/lib"}]
    layout = Layout(folder / "plain").add(layers)
    archive = layout.copy("docker-archive", "image.tar")
    size = archive.stat().st_size / 1e9
    dive: Command = [DEV / "dive/bin/dive", "--ci", "--lowestEfficiency=0", "--source", "docker-archive", archive]
    found = [
        race(f"`image` on an uncompressed archive of {size:.1f} GB / `dive --ci`", audit(archive), dive, 0.2, rounds)
    ]
    for tool in ("gzip", "zstd"):
        packed = layout.copy("oci", tool, "--dest-compress-format", tool)
        found.append(
            race(
                f"The same with {tool} / `{tool} --test`", audit(packed), decompress(packed, tool), 1.3, min(rounds, 3)
            )
        )
    size += enlarge(packed)
    memory = peak_megabytes(audit(packed))
    shutil.rmtree(layout.folder)
    return [
        *found,
        Row(f"Its memory at {size:.0f} GB, with zstd / 200 MB", f"{memory:.0f} MB", "200 MB", memory / 200, 1),
    ]
