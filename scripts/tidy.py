"""Runs clang-tidy once on each of the project's sources in a build tree, several at a time."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_GCC_ONLY = re.compile(r" -f(no-gnu-unique|sched\S*)| -mstringop\S*| -include \S*cmake_pch\S*")
_FOLDERS = ("examples", "python", "src", "tests")


def _adapt_to_clang(commands: list[dict[str, str]], folder: Path) -> None:
    """Lends clang g++'s omp.h, and takes away what only g++ understands."""
    header = subprocess.check_output(["g++", "-print-file-name=include/omp.h"], text=True)
    (folder / "omp.h").symlink_to(header.strip())
    for command in commands:
        command["command"] = _GCC_ONLY.sub("", command["command"])
        command["command"] += (
            f" -idirafter {shlex.quote(str(folder))} '-D__malloc__(...)=__malloc__'"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", nargs="*", default=_FOLDERS, help="files or folders to check")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    # A source that is built for each instruction set has several commands; the last will do.
    commands = {
        command["file"]: command
        for command in json.loads((options.build / "compile_commands.json").read_text())
        if any(
            Path(command["file"]).resolve().is_relative_to(_ROOT / path) for path in options.paths
        )
    }
    if not commands:
        parser.error("the build has no such source")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        _adapt_to_clang(list(commands.values()), Path(folder))
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        tidy = [str(Path(sys.executable).with_name("clang-tidy")), "--quiet", "-p", folder]

        def passes(source: str) -> bool:
            done = subprocess.run([*tidy, source], capture_output=True, text=True, check=False)
            print(source + (f"\n{done.stdout}{done.stderr}" if done.returncode else ""), flush=True)
            return done.returncode == 0

        return 0 if all(list(pool.map(passes, commands))) else 1


if __name__ == "__main__":
    sys.exit(main())
