"""A row of the table, and timing two commands against each other."""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.places import DEV, with_lavapipe

Command = Sequence[str | Path]
MB = 1e6
OFFLINE: Command = [DEV / "sandbox/bin/bwrap", "--dev-bind", "/", "/", "--unshare-net"]


@dataclass
class Row:
    what: str
    ours: str
    baseline: str
    figure: float
    target: float | None

    def is_missed(self) -> bool:
        return self.target is not None and self.figure > self.target

    def line(self) -> str:
        ratio = f"{self.figure:.2f}" if self.figure >= 0.01 or self.figure == 0 else f"{self.figure:.4f}"
        target = "none" if self.target is None else f"{self.target:g}{' MISSED' if self.is_missed() else ''}"
        return f"| {self.what} | {self.ours} | {self.baseline} | {ratio} | {target} |"


def run(command: Command, **variables: str) -> str:
    done = subprocess.run(command, env=with_lavapipe() | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def take_turns(ours: Command, baseline: Command, rounds: int, **variables: str) -> list[list[float]]:
    """Each round's seconds. The two take turns to go first, after a round that fills the caches."""
    times: list[list[float]] = []
    for turn in range(rounds + 1):
        pair = [0.0, 0.0]
        for side in (turn % 2, 1 - turn % 2):
            start = time.perf_counter()
            run([ours, baseline][side], **variables)
            pair[side] = time.perf_counter() - start
        times.append(pair)
    return times[1:]


def race(what: str, ours: Command, baseline: Command, target: float | None, rounds: int, **variables: str) -> Row:
    """The median of the rounds' ratios."""
    times = take_turns(ours, baseline, rounds, **variables)
    medians = [f"{statistics.median(pair[side] for pair in times) * 1000:,.0f} ms" for side in (0, 1)]
    return Row(what, medians[0], medians[1], statistics.median(a / b for a, b in times), target)


def peak_megabytes(command: Command) -> float:
    """Of the command alone: a child of this process would start with this process's own peak."""
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    return int(run([sys.executable, "-S", "-c", measure, *command]).split()[-1]) * 1024 / MB
