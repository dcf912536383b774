"""Regenerates the output shown in the README, and docs/findings.md, from the built executable."""

import re
import subprocess
import tempfile
from pathlib import Path

from scripts import models
from scripts.places import DEV, ROOT, WHERERAN, with_lavapipe

FINDINGS_HEAD = """# Findings

`whereran explain CODE` prints each of these. `./dev docs` writes this page from that command.
"""


def whereran(*arguments: str | Path, columns: int) -> str:
    env = with_lavapipe() | {"COLUMNS": str(columns)}
    return subprocess.run([WHERERAN, *arguments], env=env, stdout=subprocess.PIPE, text=True, check=False).stdout


def demo_screen() -> str:
    """With paths from the project's root."""
    report = whereran("check", models.demo(), "--runtime", DEV / "webgpu", "--json", columns=0)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(report.replace(f"{DEV}/", ".dev/"))
        file.flush()
        return whereran("report", file.name, columns=110)


def findings_page() -> str:
    page, reserved = FINDINGS_HEAD, []
    for line in whereran("explain", columns=0).splitlines():
        if line.endswith("(reserved)"):
            reserved.append(f"`{line.split()[0]}`")
        else:
            page += "\n## " + whereran("explain", line.split()[0], columns=120)
    return f"{page}\n## Reserved\n\n`--allow` takes these, and no rule raises them:\n{', '.join(reserved)}.\n"


def main() -> None:
    readme = ROOT / "README.md"
    screen = demo_screen()
    shown = re.compile(r"(?<=<!-- demo -->\n```text\n).*?(?=^```)", re.DOTALL | re.MULTILINE)
    readme.write_text(shown.sub(lambda _: screen, readme.read_text()))
    (ROOT / "docs/findings.md").write_text(findings_page())


if __name__ == "__main__":
    main()
