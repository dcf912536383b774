"""Prints the licences of what is linked into the executable, from the packages that it was built with."""

import json
import sys
from pathlib import Path

LINKED = [
    "cli11",
    "libarchive",
    "libgcc",
    "libiconv",
    "libopenssl-static",
    "libpng",
    "libstdcxx",
    "nlohmann_json",
    "onnxruntime-cpp",
    "tomlplusplus",
    "yaml-cpp-static",
    "zlib",
    "zstd-static",
]


def main(tools: Path) -> None:
    packages = {
        record["name"]: record for record in (json.loads(file.read_text()) for file in tools.glob("conda-meta/*.json"))
    }
    print("whereran holds code from these projects. Its own source, with which it can be linked again, is under MIT.")
    for name in LINKED:
        package = packages[name]
        print(f"\n{'=' * 79}\n{name} {package['version']}: {package['license']}\n")
        texts = sorted(Path(package.get("extracted_package_dir") or tools).glob("info/licenses/**/*"))
        texts = texts or [tools / file for file in package["files"] if file.startswith("share/licenses/")]
        for file in filter(Path.is_file, texts):
            print(file.read_text(errors="replace"))
        if not texts:
            print(f"warning: the package cache has no licence text for {name}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
