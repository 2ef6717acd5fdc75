import json

import pytest

from collectors.binaries.scan import scan
from collectors.errors import ConfigError
from collectors.hardware.devices import find_device
from collectors.portable.spelling import parse_bounds
from collectors.portable.translation import translate
from collectors.portable.waves import AmdTarget
from tests.collectors.advice.projects import config
from tests.support import tools
from tests.support.command import boundwatch


def forms(text, language=None, device="gfx90a", **mode):
    return translate(parse_bounds(text, language), [AmdTarget.of(find_device(device), **mode)])


def test_the_translation_compiles_to_the_good_side_on_cdna_and_rdna(tmp_path, hipcc):
    result = boundwatch("translate", "256", "2", "--device", "gfx90a", "--device", "gfx1030", "--json")
    waves = {it["device"]: it["arguments"][1] for it in json.loads(result.stdout)["forms"] if it["device"]}
    case = tools.DATA / "cases/hip-waves-per-simd"

    def compiled(side, target, *flags):
        output = tmp_path / f"{side}-{target}"
        tools.run(
            hipcc,
            "-O3",
            "--genco",
            f"--offload-arch={target}",
            *flags,
            case / side / "main.hip",
            "-o",
            output,
        )
        (kernel,) = scan([output], detailed=True).kernels()
        return kernel.registers, kernel.spill_bytes, kernel.fingerprint

    assert waves == {"gfx90a": 2, "gfx1030": 4}
    for target, number in waves.items():
        translated = compiled("bad", target, f"-DWAVES={number}")
        assert translated == compiled("good", target)
        assert translated[1] == 0


@pytest.mark.parametrize(
    ("bounds", "device", "mode", "waves"),
    [
        ("64 3", "mi300x", {}, 1),
        ("100 4", "gfx90a", {"wavefront": 32, "cu_mode": True}, 2),
        ("256 2", "gfx1100", {"cu_mode": True}, 8),
        ("256 2", "gfx1100", {"wavefront": 64}, 2),
        ("1024 4", "gfx90a", {}, 8),
    ],
)
def test_waves_follow_the_target_and_stop_at_what_a_simd_holds(bounds, device, mode, waves):
    assert forms(bounds, device=device, **mode)[1].arguments[1] == waves


def test_each_language_reads_back_as_the_same_cuda():
    cuda, hip, sycl = forms("__launch_bounds__(32x4, 4, 2)")

    assert sycl.text == (
        "[[intel::max_work_group_size(1, 4, 32), intel::min_work_groups_per_cu(4), intel::max_work_groups_per_mp(2)]]"
    )
    assert forms(sycl.text)[0].text == cuda.text == "__launch_bounds__(128, 4, 2)"
    assert forms(hip.text, "hip")[0].text == "__launch_bounds__(128, 4)"
    assert "no counterpart" in hip.notes[0]
    assert "copied unchanged would ask for too many" in hip.notes[1]


@pytest.mark.parametrize(
    ("text", "language", "cause"),
    [
        ("0", None, "1 to 1024 threads"),
        ("THREADS, 2", None, '"THREADS" is not a whole number'),
        ("256 2 2 2", None, "at most three numbers"),
        ("256 2 2", "hip", "no third argument"),
        ("256 9", "hip", "holds 8 waves"),
        ("[[intel::max_work_group_size(256)]]", None, "takes three numbers"),
        ("[[intel::min_work_groups_per_cu(2)]]", None, "Give max_work_group_size too"),
    ],
)
def test_bounds_that_make_no_sense_are_refused(text, language, cause):
    with pytest.raises(ConfigError, match=cause):
        forms(text, language)


PORT = """#include <hip/hip_runtime.h>
constexpr int kBlocks = 2 * 4;
#ifdef __HIP__
#define SECOND 4
#else
#define SECOND 8
#endif
__global__ void __launch_bounds__(128, kBlocks) copied(float* x) { x[0] = 1; }
__global__ void __launch_bounds__(128, SECOND) ported(float* x) { x[0] = 1; }
__global__ void __launch_bounds__(256, 4) same_by_luck(float* x) { x[0] = 1; }
__global__ void __launch_bounds__(1024, 2) without_effect(float* x) { x[0] = 1; }
__global__ void __launch_bounds__(128, 4) written_for_hip(float* x) { x[0] = 1; }
"""


def test_a_cuda_value_that_hip_gets_unchanged_is_pointed_out(repo, hipcc):
    original = "\n".join(PORT.splitlines()[1:-2])
    command = "HIP_PLATFORM=amd hipcc -O3 --offload-arch=gfx90a -c main.hip"
    repo.commit({"main.hip": PORT, "cuda/main.cu": original, "boundwatch.toml": config(command, ["gfx90a"])})

    found = json.loads(boundwatch("translate", "--copied", repo.path, "--json").stdout)["copied_values"]

    assert [(it["kernel"], it["line"], it["written"], it["translated"]) for it in found] == [
        ("copied", 8, 8, 4),
        ("without_effect", 11, 2, 8),
    ]
    assert found[0]["message"].startswith("cuda/main.cu has the same 8")
