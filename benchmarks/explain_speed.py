"""Time `explain` of one kernel beside cuxray on the same binaries, and compare the lines that spill.

python -m benchmarks.explain_speed PATH/TO/cuxray [BINARY KERNEL]...

With no binaries, it compiles the test cases that spill. Both tools run the same nvdisasm.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.scan_speed import Command, compare
from collectors.builds.toolkit import find_cuda_tool, toolkit_folder, with_compilers
from collectors.explain.tools import ensure_nvdisasm

_EXPLAIN: Command = [Path(sys.executable).with_name("boundwatch"), "explain", "--json"]
_CASES = Path(__file__).parents[1] / "tests/data/cases"
# A case, its kernel, its flags, and the file to make.
_BINARIES = (
    ("spill-regression", "gemm", ["-arch=sm_90", "-cubin"], "gemm.cubin"),
    ("spill-regression", "gemm", ["-arch=sm_80"], "gemm-program"),
    ("regs-double", "advance_chain", ["-arch=sm_90", "-maxrregcount=48", "-c"], "advance_chain.o"),
)

Spills = Counter[tuple[str, int, str]]  # bytes, by file name, line and direction


def our_spills(command: Command) -> Spills:
    """cuxray counts inlined code for the kernel's line that calls it, so that is the figure to compare."""
    spills: Spills = Counter()
    for line in json.loads(subprocess.check_output(command))["lines"]:
        if not line["called_from"]:
            place = Path(line["source"]).name, line["line"]
            spills[*place, "stores"] += line["spill_bytes"] + line["called_spill_bytes"]
            spills[*place, "loads"] += line["spill_load_bytes"] + line["called_spill_load_bytes"]
    return +spills


def their_spills(command: Command) -> Spills:
    spills: Spills = Counter()
    for unit in json.loads(subprocess.check_output(command))["units"]:
        for kernel in unit["kernels"]:
            for line in kernel["spills"]["by_line"]:
                place = Path(line["file"]).name, line["line"]
                spills[*place, "stores"] += line["store_bytes"]
                spills[*place, "loads"] += line["load_bytes"]
    return +spills


def measure(cuxray: Path, binary: Path, kernel: str) -> None:
    ours: Command = [*_EXPLAIN, kernel, binary]
    symbol = re.escape(kernel.partition("<")[0])
    theirs: Command = [cuxray, "report", "--json", "--no-cache", "--kernel", symbol, binary]
    mine, other = our_spills(ours), their_spills(theirs)
    lines = [{place[:2] for place in spills} for spills in (mine, other)]
    print(
        f"{binary.name}: {len(lines[0] & lines[1])} of {len(lines[0] | lines[1])} lines that spill agree, "
        f"and their bytes {'do' if mine == other else 'do not'}"
    )
    compare("  cuxray / explain", theirs, ours, rounds=7)


def main(cuxray: Path, given: list[tuple[Path, str]]) -> None:
    env = with_compilers(os.environ)
    fetched = str(toolkit_folder() / "nvidia/cu13/bin")
    if not (cuobjdump := find_cuda_tool("cuobjdump", env) or shutil.which("cuobjdump", path=fetched)):
        raise SystemExit("This needs cuobjdump: run `boundwatch toolkit --force`.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "nvdisasm").symlink_to(ensure_nvdisasm(env))
        (scratch / "cuobjdump").symlink_to(cuobjdump)
        os.environ.update(CUXRAY_TOOLCHAIN=folder, CUXRAY_NO_FETCH="1", CUXRAY_CACHE=f"{folder}/cache")
        for binary, kernel in given:
            measure(cuxray, binary, kernel)
        for case, kernel, flags, name in () if given else _BINARIES:
            source = _CASES / case / "bad/main.cu"
            subprocess.run(["nvcc", "-lineinfo", *flags, source, "-o", scratch / name], env=env, check=True)
            measure(cuxray, scratch / name, kernel)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(zip(map(Path, sys.argv[2::2]), sys.argv[3::2], strict=True)))
