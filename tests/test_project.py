"""The rules of ARCHITECTURE.md, and what the executable may depend on."""

import re
import subprocess

from scripts.places import BIN, DEV, ROOT
from scripts.update_docs import FINDINGS, findings_pages


def layers():
    """The table in ARCHITECTURE.md: each folder, and those that it may include."""
    table = re.findall(r"^\| `src/(\w+)` \|.*\| (.*) \|$", (ROOT / "ARCHITECTURE.md").read_text(), re.MULTILINE)
    allowed = {}
    for folder, below in table:
        allowed[folder] = {folder}.union(*(allowed[name] for name in below.split(", ") if name != "nothing"))
    return allowed


def test_includes_follow_the_layers():
    allowed = layers()
    assert set(allowed) == {folder.name for folder in (ROOT / "src").iterdir()}
    for file in (ROOT / "src").glob("*/*"):
        text = file.read_text()
        assert set(re.findall(r'#include "(\w+)/', text)) <= allowed[file.parent.name], file
        assert "#include <onnxruntime" not in text or file.parent.name in ("runtime", "hook"), file


def test_rules_do_no_io():
    for file in (ROOT / "src/rules").iterdir():
        assert not re.search(r'#include ("util/(file|process|clock)|<(fstream|iostream|unistd))', file.read_text())


def test_the_executable_needs_only_an_old_glibc():
    readelf = DEV / "tools/bin/x86_64-conda-linux-gnu-readelf"
    text = subprocess.run(
        [readelf, "--dynamic", "--version-info", BIN / "whereran"], capture_output=True, text=True
    ).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[([a-z]+)", text))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))) <= 28
    assert not re.search("RPATH|RUNPATH", text)


def test_the_pages_of_findings_are_current():
    assert {page.name: page.read_text() for page in FINDINGS.iterdir()} == findings_pages(), "run ./dev docs"
