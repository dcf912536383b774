"""./dev gpu-test, here on a Vulkan driver that calls lavapipe a GPU; and the recordings that real GPUs have given."""

import json
import subprocess
import sys

from scripts.gpu_test import FIXTURES, faults_in
from scripts.places import DEV, ROOT
from tests.cli.harness import environment, whereran


def gpu_test(folder, **variables):
    command = [sys.executable, "-m", "scripts.gpu_test", "--budget=1", "--into", folder]
    return subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True, check=False)


def test_recordings_are_judged_as_they_were(tmp_path, two_adapters):
    done = gpu_test(tmp_path / "out", **two_adapters)
    assert done.returncode == 0, done.stdout + done.stderr
    (own,) = (tmp_path / "out").iterdir()
    assert not any(f"{DEV}/" in file.read_text() for file in own.iterdir())
    for folder in [own, *filter(lambda path: path.is_dir(), FIXTURES.iterdir())]:
        again = {file.stem: whereran("report", file, "--rejudge", "--json").report for file in folder.iterdir()}
        assert list(faults_in(again)) == [], folder
        for name, report in again.items():
            recorded = json.loads((folder / f"{name}.json").read_text())
            assert report["sessions"][0]["verdict"] == recorded["sessions"][0]["verdict"], (folder, name)


def test_a_software_driver_is_not_recorded(tmp_path):
    done = gpu_test(tmp_path / "out")
    assert (done.returncode, (tmp_path / "out").exists()) == (1, False)
    assert "no GPU is proved to work here" in done.stderr


def test_a_prediction_that_differs_is_a_fault():
    def report(*ops):
        session = {
            "nodes": [{"op": op, "reason": "no-kernel"} for op in ops],
            "hardware": "real",
            "placement": "partial",
        }
        return {"sessions": [session | {"outputs": {"result": "match"}}]}

    assert list(faults_in({"check-a": report("Hardmax"), "predicted-a": report("Hardmax")})) == []
    assert len(list(faults_in({"check-a": report("Hardmax"), "predicted-a": report()}))) == 1
