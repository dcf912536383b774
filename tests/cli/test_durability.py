"""A full disk or a kill leaves no half-written file, and what format 1 stored still opens."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from scripts.places import ROOT, WHERERAN
from tests.cli.harness import WEBGPU, environment, whereran
from tests.cli.machines import BWRAP, sandbox_trouble
from tests.cli.networks import network, perceptron
from tests.cli.watching import NATIVE, variables

STORED = ROOT / "tests/fixtures/format-1"
ON_CPU = ["--provider", "cpu", "--runtime", WEBGPU]
IMAGE = network("(float[1, 3, 64, 64] x) => (y)", "y = Sin(x)")

# It runs the command once with room, then with the disk filled to leave ever more, and says what each run changed.
FILLING = """
import json, pathlib, subprocess, sys
def state():
    files = [path for path in pathlib.Path().rglob("*") if path.is_file() and path.name != "filler"]
    return {str(path): path.read_bytes() for path in files}
def run():
    return subprocess.run(sys.argv[1:], capture_output=True, text=True)
assert run().returncode == 0
for room in (0, 4096, 8192, 65536):
    before = state()
    with open("filler", "wb", buffering=0) as filler:
        filler.truncate(filler.write(bytes(10**7)) - room)
    done, after = run(), state()
    pathlib.Path("filler").unlink()
    sizes = {name: [len(before.get(name, "")), len(after.get(name, ""))] for name in {*before, *after}}
    print(json.dumps([done.returncode, done.stderr + done.stdout, sizes]))
"""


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
    for status, said, sizes in results:
        assert status == 0 or (status == 2 and "No space left" in said), said
        assert all(after == pytest.approx(before, rel=0.1) for before, after in sizes.values()), sizes


def test_a_kill_while_it_writes_leaves_the_earlier_report(tmp_path):
    report = json.loads((ROOT / "tests/fixtures/report-schema-1.json").read_text())
    report["sessions"][0]["nodes"] *= 40_000
    (tmp_path / "large.json").write_text(json.dumps(report))
    (out := tmp_path / "out").mkdir()
    (out / "r.json").write_text("earlier")
    command = [WHERERAN, "report", tmp_path / "large.json", "--output", out / "r.json"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(file.name != "r.json" for file in out.iterdir()):
            pass
        process.send_signal(signal.SIGKILL)
    text = (out / "r.json").read_text()
    assert text == "earlier" or len(json.loads(text)["sessions"][0]["nodes"]) == len(report["sessions"][0]["nodes"])


@pytest.mark.parametrize("name", ["bench", "compare", "doctor", "gate", "image", "prebuild", "tune", "watch"])
def test_a_stored_report_opens_whole(name):
    stored = json.loads((STORED / f"{name}.json").read_text())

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
