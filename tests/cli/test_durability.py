"""A full disk or a kill leaves no half-written file, and what format 1 stored still opens."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from scripts.places import ROOT, WHERERAN
from tests.cli.harness import WEBGPU, whereran
from tests.cli.machines import BWRAP, sandbox_trouble
from tests.cli.networks import network, perceptron
from tests.cli.pasting import COMPILER
from tests.cli.watching import NATIVE, variables

STORED = ROOT / "tests/fixtures/format-1"
ON_CPU = ["--provider", "cpu", "--runtime", WEBGPU]
IMAGE = network("(float[1, 3, 64, 64] x) => (y)", "y = Sin(x)")

# It runs the command once with room, then with the disk filled to leave ever more. Each earlier file is held open, so
# that a write into it shows even if the bytes are the same. It prints each file as it was and as it is.
FILLING = """
import json, os, pathlib, subprocess, sys
def files():
    return [path for path in pathlib.Path().rglob("*") if path.is_file() and path.name != "filler"]
def state():
    return {str(path): path.read_bytes().decode("latin-1") for path in files()}
def stamps(held):
    return [(os.fstat(file.fileno()).st_mtime_ns, os.fstat(file.fileno()).st_size) for file in held]
def run():
    return subprocess.run(sys.argv[1:], capture_output=True, text=True)
assert run().returncode == 0
for room in (0, 4096, 8192, 65536):
    before, held = state(), [path.open() for path in files()]
    earlier = stamps(held)
    with open("filler", "wb", buffering=0) as filler:
        filler.truncate(filler.write(bytes(10**7)) - room)
    done, after = run(), state()
    pathlib.Path("filler").unlink()
    print(json.dumps([done.returncode, done.stderr + done.stdout, stamps(held) == earlier, before, after]))
"""


def is_whole(name, text, earlier):
    """Reports and traces hold times. The other files are the same in each run."""
    if name.endswith(".json"):
        return json.loads(text) != {}
    return text.rstrip().endswith("</html>") if name.endswith(".html") else text == earlier


@pytest.mark.parametrize("writer", ["report", "lock", "compare", "prebuild", "trace"])
def test_a_full_disk_leaves_each_file_as_it_was_or_whole(save, tmp_path, writer):
    if sandbox_trouble():
        pytest.skip(f"mount namespaces are not allowed here: {sandbox_trouble()}")
    model, disk = save(perceptron()), tmp_path / "disk"
    command = {
        "report": ["check", model, *ON_CPU, "--output", "r.json", "--output", "r.html"],
        "lock": ["lock", "--config", tmp_path / "whereran.toml"],
        "compare": ["compare", save(IMAGE), *ON_CPU, "--as", "image", "--save", "out"],
        "prebuild": ["prebuild", model, *ON_CPU, "--out", "built"],
        "trace": ["watch", "--trace", "t.json", "--", NATIVE, "cpu", f"load={model}", "run=100"],
    }[writer]
    (tmp_path / "whereran.toml").write_text(
        f'runtime = "{WEBGPU}"\nlock = "disk/w.lock"\n[[model]]\npath = "{model}"\nproviders = ["cpu"]'
    )
    disk.mkdir()
    small = [BWRAP, "--dev-bind", "/", "/", "--size", "1048576", "--tmpfs", disk, "--chdir", disk]
    lines = subprocess.check_output(
        [*small, sys.executable, "-c", FILLING, WHERERAN, *command], env=variables(), text=True
    )
    results = [json.loads(line) for line in lines.splitlines()]
    assert results[0][0] == 2, results[0][1]
    for status, said, earlier_are_untouched, before, after in results:
        assert status == 0 or (status == 2 and "No space left" in said), said
        assert (earlier_are_untouched, sorted(after)) == (True, sorted(before))
        assert [name for name, text in after.items() if not is_whole(name, text, before[name])] == []


DYING_WRITE = """
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
extern "C" ssize_t write(int file, const void* bytes, size_t size) {
  syscall(SYS_write, file, bytes, size / 2);
  return raise(SIGKILL);
}
"""


def test_a_kill_while_it_writes_leaves_the_earlier_report(tmp_path):
    """A preloaded library sends SIGKILL in the middle of the first write."""
    library = tmp_path / "dying.so"
    subprocess.run(
        [*COMPILER, "-shared", "-fPIC", "-xc++", "-", "-o", library], input=DYING_WRITE, text=True, check=True
    )
    (out := tmp_path / "out").mkdir()
    (out / "r.json").write_text("earlier")
    result = whereran("report", STORED / "bench.json", "--output", out / "r.json", LD_PRELOAD=library)
    assert (result.status, (out / "r.json").read_text()) == (-signal.SIGKILL, "earlier")
    (half,) = (file for file in out.iterdir() if file.name != "r.json")
    assert half.read_text().startswith("{")


@pytest.mark.parametrize("name", ["bench", "compare", "doctor", "gate", "image", "prebuild", "tune", "watch"])
def test_a_stored_report_opens_whole(name):
    stored = json.loads((STORED / f"{name}.json").read_text())

    if name == "image":
        stored["evidence"]["image"]["layers"][0]["made_by"] = "RUN"  # Its other words are not known to be safe.

    def is_kept(old, new):
        if isinstance(old, dict):
            return all(key in new and is_kept(value, new[key]) for key, value in old.items())
        return len(old) == len(new) and all(map(is_kept, old, new)) if isinstance(old, list) else old == new

    assert is_kept(stored, whereran("report", STORED / f"{name}.json", "--json").report)
    again = whereran("report", STORED / f"{name}.json", "--rejudge", "--json")
    assert (again.report["command"], again.status) == (name, stored["status"])


def test_a_stored_config_lock_and_manifest_still_hold(tmp_path, save):
    """The model and its build are made again, perhaps by another runtime."""
    for name in ("whereran.toml", "whereran.lock"):
        shutil.copy(STORED / name, tmp_path)
    model = save(perceptron(), "m.onnx")
    flags = ["--provider", "webgpu", "--dim", "rows=2", "--out", tmp_path / "built", "--runtime", WEBGPU]
    whereran("prebuild", model, *flags)
    shutil.copy(STORED / "whereran.manifest", tmp_path / "built")
    result = whereran(
        "gate", "--runtime", WEBGPU, "--json", "--allow", "engine-stale", "--allow", "lock-drift", cwd=tmp_path
    )
    assert (result.status, result.session["settings"]["threads"], result.session["engine"]["kind"]) == (
        0,
        "1",
        "optimised",
    )
    assert [budget["key"] for budget in result.report["admission"]["budgets"]] == ["p95_ms"]
    drift = [
        fact["label"]
        for finding in result.report["findings"]
        if finding["code"] in ("lock-drift", "engine-stale")
        for fact in finding["evidence"]
    ]
    assert set(drift) <= {"ONNX Runtime", "files", "GPU"}
