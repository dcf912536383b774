"""The rules of ARCHITECTURE.md, and what the executable may depend on."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from scripts.places import BIN, DEV, ROOT
from scripts.update_docs import FINDINGS, findings_pages
from tests.cli.harness import whereran


@pytest.mark.parametrize(
    ("file", "include", "said"),
    [
        ("rules/new.cpp", '"util/text.hpp"', ""),
        ("rules/gate/new.cpp", '"host/machine.hpp"', "src/rules/gate/new.cpp may not use host"),
        ("client/new.hpp", "<onnxruntime_c_api.h>", "src/client/new.hpp may not use onnxruntime"),
        ("client/timing/new.cpp", '"worker/worker.hpp"', "may not use worker"),
        ("operations/new.cpp", '"cli/console.hpp"', "may not use cli"),
        ("host/libraries/new.cpp", "<unistd.h>", "may not use the OS"),
        ("cli/new.cpp", "<sys/ioctl.h>", "may not use the OS"),
        ("host/libraries/linux/new.cpp", "<unistd.h>", ""),
        ("rules/new.cpp", "<filesystem>", "rules do no I/O"),
        ("rules/new.cpp", '"os/folder.hpp"', "rules do no I/O"),
        ("rules/new.cpp", '"../os/file.hpp"', "rules do no I/O"),
        ("evidence/new.hpp", "<cstdio>", "rules do no I/O"),
        ("extra/new.cpp", "<string>", "src/extra has no row"),
    ],
)
def test_the_build_holds_includes_to_the_layers(tmp_path, file, include, said):
    shutil.copy(ROOT / "ARCHITECTURE.md", tmp_path)
    (source := tmp_path / "src" / file).parent.mkdir(parents=True)
    source.write_text(f"#include {include}\n")
    command = [DEV / "tools/bin/cmake", f"-DROOT={tmp_path}", "-P", ROOT / "scripts/check_layers.cmake"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, said in " ".join(done.stderr.split())) == (bool(said), True), done.stderr


def test_no_two_layers_define_one_function():
    """The linker would take either in silence."""
    command = [DEV / "tools/bin/x86_64-conda-linux-gnu-nm", "--defined-only", *BIN.parent.glob("lib*_layer.a")]
    names = Counter(re.findall(r" [TDBR] (.*)", subprocess.check_output(command, text=True)))
    assert max(names.values()) == 1, names.most_common(3)


PURE_C_FUNCTION = re.compile(
    r"_[A-Z_].*|mem(chr|cmp|cpy|move|set)|str(len|cmp|ncmp|chr)|is(al(num|pha)|digit|space|upper|lower)|to(lower|upper)"
    r"|(abs|fabs|ceil|floor|l?l?round|trunc|sqrt|pow|exp2?|log(2|10|1p)?|fmin|fmax|fmod|hypot|nextafter|erfc?)f?"
)


def test_rules_do_no_io():
    """The build checks their includes. This sees what a precompiled or a standard header lets them call anyway."""
    layers = [BIN.parent / f"lib{name}_layer.a" for name in ("rules", "catalog")]
    command = [DEV / "tools/bin/x86_64-conda-linux-gnu-nm", "--undefined-only", "--demangle", *layers]
    called = set(re.findall(r" U (.*)", subprocess.check_output(command, text=True)))
    assert "memcpy" in called
    assert [name for name in called if name.isidentifier() and not PURE_C_FUNCTION.fullmatch(name)] == []
    impure = re.compile(r"std::(filesystem|basic_(i|o)?f(stream|ilebuf)|c(in|out|err)\b|thread|random_dev)|_clock::now")
    assert list(filter(impure.search, called)) == []


@pytest.mark.parametrize(
    "body",
    [
        "def test(): pytest.skip()",
        "@pytest.mark.skip\ndef test(): pass",
        "@pytest.mark.xfail\ndef test(): assert False",
        "pytest.importorskip('absent')",
    ],
)
def test_a_skipped_test_fails_in_ci(tmp_path, body):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_skipped.py").write_text(f"import pytest\n{body}\n")
    (tmp_path / "test_other.py").write_text("def test(): pass\n")
    (name,) = re.findall(r"^(\w+)=1 \./dev test$", (ROOT / ".ci/run").read_text(), re.MULTILINE)

    def passes(value):
        env = os.environ | {name: value, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, check=False).returncode == 0

    assert (passes(""), passes("1")) == (True, False)


def test_no_unit_test_can_skip():
    """GoogleTest exits with 0 for those."""
    for file in (ROOT / "tests/unit").iterdir():
        assert not re.search("GTEST_SKIP|DISABLED_", file.read_text()), file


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


PAGES = [
    ROOT / "README.md",
    ROOT / "ARCHITECTURE.md",
    ROOT / "CHANGELOG.md",
    *ROOT.glob("docs/**/*.md"),
    *ROOT.glob("tests/**/*.md"),
]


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
