"""Hatchling's hook: builds the executable with `./dev`, and puts it and its companions into the wheel."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # pip's isolation would hide a Python's own pip from ./dev.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        subprocess.run(["bash", Path(self.root, "dev"), "stage"], env=env, check=True)
        stage = Path(self.root, "build/stage")
        build_data["shared_scripts"] = {str(stage / "bin/whereran"): "whereran"}
        build_data["shared_data"] = {str(stage / name): name for name in ("include", "share")}
        build_data["tag"], build_data["pure_python"] = "py3-none-manylinux_2_28_x86_64", False
