import importlib
import platform
import re
import sys
from pathlib import Path

import loky

from benchmarks import roads, scale, server, student
from benchmarks.measure import HEADER, compare

_GROUPS = (
    "label_model",
    "chain",
    "dictionary",
    "crf",
    "epoch",
    "prediction",
    "server",
)


def _hardware() -> str:
    details = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", details)
    processor = name[1] if name else platform.machine()
    features = sorted(set(re.findall(r"\b(avx2|avx512f|avx512_bf16|amx_bf16|avx\w*_vnni)\b", details)))
    return (
        f"{processor} ({', '.join(features)}), {loky.cpu_count()} cores, Python {platform.python_version()}"
    )


def main(names: list[str]) -> None:
    print(f"{_hardware()}\n")
    with_arguments = {"scale": scale.main, "student": student.main, "roads": roads.main}
    if names and names[0] in with_arguments:
        with_arguments[names[0]](names[1:])
        return
    if names in (["costs"], ["load"]):
        (student.costs if names == ["costs"] else server.main)()
        return
    if unknown := set(names) - set(_GROUPS):
        sys.exit(
            f"There is no case {', '.join(unknown)}. Choices: {', '.join(_GROUPS)}, scale, student, costs, "
            "load, roads."
        )
    print(HEADER)
    for name in names or _GROUPS:
        for case in importlib.import_module(f"benchmarks.{name}").CASES:
            print(compare(case), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
