"""Tells whether a session's path still leads to the file that it loaded. ORT keeps only the path as it was given."""

from __future__ import annotations

import functools
import os
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from whereran._records import CLASSES, drop_own_frame

_NOTE = "_whereran_model_file"


def _identity(path: str | os.PathLike[str]) -> tuple[int, ...]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _note_of(path: Any) -> tuple[Path, tuple[int, ...]] | None:
    try:
        return (Path.cwd(), _identity(path)) if path else None
    except (OSError, TypeError, ValueError):
        return None


def _add_notes(classes: Any) -> None:
    real = getattr(getattr(classes, "InferenceSession", None), "_create_inference_session", None)
    if real is None:
        return

    @functools.wraps(real)
    def create(session: Any, *arguments: Any, **keywords: Any) -> Any:
        vars(session)[_NOTE] = _note_of(getattr(session, "_model_path", None))
        try:
            return real(session, *arguments, **keywords)
        except BaseException as error:
            drop_own_frame(error)
            raise

    classes.InferenceSession._create_inference_session = create


class _AfterImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path, target) if name.endswith(CLASSES) else None
        if spec is not None:
            sys.meta_path.remove(self)
            self.loader: Any = spec.loader
            spec.loader = self
        return spec

    def create_module(self, spec: Any) -> Any:
        return self.loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        _add_notes(module)


def note_files_from_now_on() -> None:
    """Has each new session note which file it loads. It does not import ORT."""
    classes = sys.modules.get("onnxruntime.capi" + CLASSES)
    if classes is None:
        sys.meta_path.insert(0, _AfterImport())
    else:
        _add_notes(classes)


def _is_older_than_process(path: Path) -> bool:
    """The file, and each link and folder on the way to it, has had its place since before this process started."""
    ticks = int(Path("/proc/self/stat").read_text(errors="replace").rpartition(") ")[2].split()[19])
    # The start is rounded down to a tick, and no session is made within one.
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - (ticks + 1) / os.sysconf("SC_CLK_TCK")
    started = time.time() - age
    real = path.resolve()
    for step in (path, real, *path.parents, *real.parents):
        status = step.lstat()
        # A new entry in a folder sets both of its times. Moving the folder sets only this one.
        only_gained_entries = step.is_dir() and not step.is_symlink() and status.st_ctime_ns == status.st_mtime_ns
        if status.st_ctime > started and not only_gained_entries:
            return False
    return True


def model_records(session: Any) -> list[tuple[Any, ...]]:
    """Nothing if the path may now lead to another file."""
    path = session._model_path
    try:
        if _NOTE not in vars(session):
            return [("model", path)] if path and Path(path).is_absolute() and _is_older_than_process(Path(path)) else []
        folder, identity = vars(session)[_NOTE] or (None, None)
        return [("folder", folder), ("model", path)] if folder and _identity(folder / path) == identity else []
    except (OSError, TypeError, ValueError):
        return []
