import importlib
import os
import platform
import re
import sys
from pathlib import Path

from benchmarks import scale
from benchmarks.measure import HEADER, compare

_GROUPS = (
    "label_model",
    "chain",
    "dictionary",
    "crf",
    "epoch",
    "prediction",
    "student",
    "server",
)


def _hardware() -> str:
    details = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", details)
    processor = name[1] if name else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def main(names: list[str]) -> None:
    print(f"{_hardware()}\n")
    if names[:1] == ["scale"]:
        scale.main(names[1:])
        return
    if names in (["review"], ["load"]):
        importlib.import_module("benchmarks.review" if names == ["review"] else "benchmarks.server").main()
        return
    if unknown := set(names) - set(_GROUPS):
        sys.exit(
            f"There is no case {', '.join(unknown)}. Choices: {', '.join(_GROUPS)}, scale, review, load."
        )
    print(HEADER)
    for name in names or _GROUPS:
        for case in importlib.import_module(f"benchmarks.{name}").CASES:
            print(compare(case), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
