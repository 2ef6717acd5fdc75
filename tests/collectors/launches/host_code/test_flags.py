"""What gcc's compiler proper is asked for."""

import os
import subprocess

import pytest

from collectors.builds.host_dumps import with_host_dumps


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "x86_64-linux-gnu"])
@pytest.mark.parametrize("is_under_nvcc", [True, False])
def test_a_compiler_for_aarch64_leaves_a_second_dump_on_any_machine(tmp_path, target, is_under_nvcc):
    (own := tmp_path / "gcc" / target).mkdir(parents=True)
    for name, script in (("driver", f"echo {own}/cc1plus"), ("cc1plus", 'echo "$@"')):
        (own / name).write_text(f"#!/bin/sh\n{script}\n")
        (own / name).chmod(0o755)
    env = with_host_dumps({"PATH": os.defpath, "COLLECT_GCC": str(own / "driver")}, tmp_path)
    given = [env["NVCC_APPEND_FLAGS"].removeprefix("-Xcompiler=").split(",")[0]] * is_under_nvcc

    asked = subprocess.check_output([tmp_path / "cc1plus", "main.cpp", *given], env=env, text=True).split()

    dumps = [
        it.partition("=")[2].rsplit(".", 1) for it in asked[1 + is_under_nvcc :]
    ]  # the later flag counts
    assert [suffix for _, suffix in dumps] == ["ssa", "original"][: 1 + target.startswith("aarch64")]
    assert len({stem for stem, _ in dumps}) == 1
