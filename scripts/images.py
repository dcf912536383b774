"""Container images for the tests and the benchmarks. The layers are made here, and skopeo writes the archives."""

import hashlib
import json
import shutil
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from scripts.places import DEV

TOOLS = DEV / "containers/bin"
OCI = "application/vnd.oci.image"
# By path in the image: bytes, a number of zeros, a file or folder to copy, or ("link" or "hardlink", target).
Layer = Mapping[str, bytes | int | Path | tuple[str, str]]


def write_layer(layer: Layer, path: Path) -> Path:
    with tarfile.TarFile(path, "w", copybufsize=1 << 20) as archive:
        for name, source in layer.items():
            entry = tarfile.TarInfo(name)
            if isinstance(source, Path):
                archive.add(source.resolve(), name)
            elif isinstance(source, tuple):
                entry.type, entry.linkname = tarfile.SYMTYPE if source[0] == "link" else tarfile.LNKTYPE, source[1]
                archive.addfile(entry)
            else:
                content = bytes(source)
                entry.size = len(content)
                archive.addfile(entry, BytesIO(content))
    return path


class Layout:
    """An OCI layout, with uncompressed layers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifests: list[dict[str, Any]] = []
        (folder / "blobs/sha256").mkdir(parents=True)
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def store(self, file: Path, kind: str) -> dict[str, Any]:
        with file.open("rb") as opened:
            digest = hashlib.file_digest(opened, "sha256").hexdigest()
        descriptor = {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{digest}", "size": file.stat().st_size}
        shutil.move(file, self.folder / "blobs/sha256" / digest)
        return descriptor

    def store_json(self, value: object, kind: str) -> dict[str, Any]:
        (self.folder / "new").write_text(json.dumps(value))
        return self.store(self.folder / "new", f"{kind}.v1+json")

    def add(self, layers: Sequence[Layer], variables: Mapping[str, str] = {}, architecture: str = "amd64") -> "Layout":
        """Adds a platform to the image."""
        blobs = [self.store(write_layer(layer, self.folder / "new"), "layer.v1.tar") for layer in layers]
        platform = {"os": "linux", "architecture": architecture}
        config = platform | {
            "config": {"Env": [f"{name}={value}" for name, value in variables.items()]},
            "rootfs": {"type": "layers", "diff_ids": [blob["digest"] for blob in blobs]},
            "history": [{"created_by": f"|1 KEY=hunter2 /bin/sh -c step {i + 1}"} for i in range(len(blobs))],
        }
        manifest = {"schemaVersion": 2, "config": self.store_json(config, "config"), "layers": blobs}
        self.manifests.append(self.store_json(manifest, "manifest") | {"platform": platform})
        index = self.store_json({"schemaVersion": 2, "manifests": self.manifests}, "index")
        (self.folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [index]}))
        return self

    def copy(self, transport: str, name: str, *flags: str) -> Path:
        """Has skopeo write it beside the layout."""
        target = self.folder.parent / name
        command = ["--insecure-policy", "--tmpdir", str(target.parent), "copy", "--quiet", *flags]
        subprocess.run(
            [TOOLS / "skopeo", *command, f"oci:{self.folder}", f"{transport}:{target}:service:1"], check=True
        )
        return target
