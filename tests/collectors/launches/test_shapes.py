"""shapes.cu says beside each kernel what must be known of its launch. Every compiler must give just that."""

import os
import re
from pathlib import Path

import pytest

from collectors.facts.launch import shape_text
from tests.support import tools
from tests.support.command import check

SOURCE = Path(__file__).with_name("shapes.cu").read_text()
EXPECTED = dict(
    re.findall(r"KERNEL\((\w+)\)  // (.*)", SOURCE) + re.findall(r"// (.*[>\w]): (\d+ 1 0)\n", SOURCE)
)
BUILDS = {
    "nvcc": "nvcc -arch=sm_90 -c shapes.cu",
    "nvcc optimised": "nvcc -arch=sm_90 -O3 -g -std=c++20 -Xcompiler -fPIC,-Werror -c shapes.cu",
    "nvcc over clang": "nvcc -arch=sm_90 -O2 -ccbin clang++-19 -c shapes.cu",
    "CUDA 12": "nvcc -arch=sm_70 -O2 --default-stream per-thread -c shapes.cu",
    "hipcc": "HIP_PLATFORM=amd hipcc -std=c++17 -w --offload-arch=gfx90a -x hip -c shapes.cu",
}


def described(launch, expected):
    words = [shape_text(it) if it else "?" for it in (launch["block"], launch["grid"])]
    words.append("?" if launch["dynamic_shared"] is None else str(launch["dynamic_shared"]))
    words += ["guarded"] * bool(launch["doubt"])
    if "opt-in" in expected or launch["opt_in"] is not False:
        words.append(
            f"opt-in={launch['opt_in_bytes'] or {True: 'yes', False: 'no', None: '?'}[launch['opt_in']]}"
        )
    return " ".join(words)


@pytest.mark.parametrize("build", BUILDS)
def test_each_launch_is_known_exactly_as_far_as_it_is_certain(repo, build):
    tools.program("hipcc", "Debian's hipcc") if build == "hipcc" else tools.nvcc()
    if "clang" in build:
        tools.clang19()
    env = {"PATH": f"{tools.cuda12()}:{os.environ['PATH']}"} if build == "CUDA 12" else {}
    repo.write({"shapes.cu": SOURCE, "boundwatch.toml": f'[[build]]\ncommand = "{BUILDS[build]}"\n'})

    result = check(repo.path, env=env)

    assert not result["errors"], result["builds"][0]["log"]
    found = {
        it["key"]: " | ".join(sorted({described(one, EXPECTED[it["key"]]) for one in it["launches"]}))
        or "none"
        for it in result["builds"][0]["standings"]
    }
    wrong = [f"{name}: {found.get(name)}, not {it}" for name, it in EXPECTED.items() if found.get(name) != it]
    assert not wrong, "\n".join(wrong)
