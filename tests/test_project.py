"""The rules of ARCHITECTURE.md, and what the executable may depend on."""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from scripts.places import BIN, DEV, ROOT
from scripts.update_docs import FINDINGS, findings_pages
from tests.cli.harness import whereran


@pytest.mark.parametrize(
    ("file", "include", "said"),
    [
        ("rules/new.cpp", '"util/text.hpp"', ""),
        ("rules/new.cpp", '"host/elf.hpp"', "src/rules/new.cpp may not use host"),
        ("gate/new.hpp", "<onnxruntime_c_api.h>", "src/gate/new.hpp may not use onnxruntime"),
        ("extra/new.cpp", "<string>", "src/extra has no row"),
    ],
)
def test_the_build_holds_includes_to_the_layers(tmp_path, file, include, said):
    shutil.copy(ROOT / "ARCHITECTURE.md", tmp_path)
    (source := tmp_path / "src" / file).parent.mkdir(parents=True)
    source.write_text(f"#include {include}\n")
    command = [DEV / "tools/bin/cmake", f"-DROOT={tmp_path}", "-P", ROOT / "scripts/check_layers.cmake"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, said in done.stderr) == (bool(said), True), done.stderr


def test_no_two_layers_define_one_function():
    """The linker would take either in silence."""
    command = [DEV / "tools/bin/x86_64-conda-linux-gnu-nm", "--defined-only", *BIN.parent.glob("lib*_layer.a")]
    names = Counter(re.findall(r" [TDBR] (.*)", subprocess.check_output(command, text=True)))
    assert max(names.values()) == 1, names.most_common(3)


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


PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/**/*.md")]


def test_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (page, anchor)


def test_commands_in_the_docs_have_their_flags():
    helps = {name: whereran(name, "--help").stdout for name in re.findall(r"^  (\w+)  ", whereran("-h").stdout, re.M)}
    texts = [*helps.values(), *(page.read_text() for page in PAGES)]
    calls = re.findall(rf"whereran ({'|'.join(helps)}) ([^`\n]*)", "\n".join(texts))
    assert len(calls) > 100
    for command, rest in calls:
        for flag in re.findall(r"--[a-z-]+", rest.partition("-- ")[0]):
            assert re.search(rf"^ +(-., +)?{flag}\s", helps[command], re.MULTILINE), (command, flag)
