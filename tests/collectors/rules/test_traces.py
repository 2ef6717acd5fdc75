"""What is made of observed launches: on the GPU that ran them, on other devices, and on later commits."""

import pytest
from msgspec.structs import replace

from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite, Place
from tests.support.figures import H100, found, kernel, launch_text, report, seen, traced, verdict

BOTH = ("h100", "RTX 4090")
TILE = {"block": 256, "dynamic_shared": 150_000, "opt_in": True}


def copies():
    return kernel(), kernel(arch="sm_89")


def site(guard=None, **launch):
    return LaunchSite((0, 1), Launch(**launch), (Place("main.cu", 7),), guard)


def test_a_shape_seen_on_one_gpu_warns_of_another():
    (finding,) = verdict(traced(copies(), seen(kernels=(0, 1), **TILE)), devices=BOTH).findings
    assert (finding.rule, finding.device, finding.severity) == ("shared-memory", "rtx-4090", "warn")
    assert f"seen on {H100.name}" in finding.message


@pytest.mark.parametrize(
    ("sites", "rest", "severity"),
    [
        ([site(block=(256, 1, 1), dynamic_shared=150_000, opt_in=True)], "", "fail"),
        ([], launch_text(**TILE), "fail"),
        (
            [site("cudaGetDeviceProperties", block=(256, 1, 1), dynamic_shared=150_000, opt_in=True)],
            "",
            "warn",
        ),
        ([site(block=(256, 1, 1), dynamic_shared=None, opt_in=True)], "", "warn"),
    ],
)
def test_it_fails_there_only_if_the_host_code_or_the_config_confirms_it(sites, rest, severity):
    head = traced(copies(), seen(kernels=(0, 1), **TILE), sites=sites)
    assert found(verdict(head, rest, devices=BOTH)) == [("shared-memory", severity)]


def test_a_refusal_that_no_rule_explains_still_fails_and_so_does_one_of_a_library():
    head = traced(
        [kernel()],
        seen(error="CUDA_ERROR_INVALID_HANDLE"),
        seen("gemm", (), error="CUDA_ERROR_INVALID_VALUE"),
    )
    assert [(it.rule, it.kernel, it.evidence) for it in verdict(head).findings] == [
        ("launch-failed", "gemm", "observed"),
        ("launch-failed", "k", "observed"),
    ]


@pytest.mark.parametrize(
    "error", ["CUDA_ERROR_ILLEGAL_ADDRESS", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorLaunchFailure"]
)
def test_an_error_of_the_node_or_of_an_earlier_kernel_is_no_refusal_and_no_pass(error):
    assert found(verdict(traced([kernel()], seen(error=error)))) == [("not-checked", "warn")]


def test_a_refusal_by_a_gpu_that_is_not_listed_only_warns():
    head = traced(
        [kernel(registers=80), kernel(arch="sm_89")],
        seen(block=1024, kernels=(0, 1), error="OUT_OF_RESOURCES"),
    )
    assert found(verdict(head, devices=["RTX 4090"])) == [("registers", "warn")]


def test_a_waiver_of_a_tuners_trials_does_not_cover_the_host_code():
    waiver = '[[waiver]]\nkernel = "k"\nfrom = "trace"\nreason = "It tries each size"'
    trial = seen(block=1024, error="CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")
    assert found(verdict(traced([kernel(registers=80)], trial), waiver)) == []
    fixed = [LaunchSite((0,), Launch(block=(1024, 1, 1)))]
    assert found(verdict(traced([kernel(registers=80)], trial, sites=fixed), waiver)) == [
        ("registers", "fail")
    ]


def test_the_bases_shapes_serve_a_commit_that_no_gpu_has_run():
    base = traced([kernel()], seen(block=1024))
    result = verdict(report(kernel(registers=80)), base=base)
    (finding,) = result.findings
    assert (finding.rule, finding.severity, finding.launch_source) == ("registers", "warn", "base's trace")
    assert "1 from the base's trace" in str(result.coverage)
    regrouped = report(kernel(registers=80), sites=[LaunchSite((0,), Launch(block=(256, 1, 1)))])
    assert "registers" not in [it.rule for it in verdict(regrouped, base=base).findings]


@pytest.mark.parametrize(
    ("before", "after", "fires"),
    [
        ((1000, 1010, 1005), (1300, 1310, 1290), True),
        ((1000, 1010, 1005), (1090, 1080, 1085), False),
        ((1000, 1200, 1100), (1500, 1450, 1480), False),  # a noisy node
        ((1000, 1010, 1005), (1300, 1310, 1010), False),
        ((1000,), (5000,), False),
        ((1, 1, 1), (2, 2, 2), False),
        ((1300, 1310, 1290), (1000, 1010, 1005), False),
    ],
)
def test_slower_fires_only_beyond_the_noise(before, after, fires):
    base, head = (traced([kernel()], seen(microseconds=it)) for it in (before, after))
    assert found(verdict(head, base=base)) == [("slower", "warn")] * fires


def test_slower_names_the_spills_and_occupancy_that_came_with_it():
    base = traced([kernel(registers=32)], seen(microseconds=(1000, 1001)))
    head = traced([kernel(registers=128, spill_store_bytes=204)], seen(microseconds=(4500, 4501)))
    (message,) = [it.message for it in verdict(head, base=base).findings if it.rule == "slower"]
    assert "4.5 ms, up from 1 ms" in message
    assert "spills went from 0 to 204 bytes and its occupancy went from 100% to 25%" in message


def test_times_of_other_work_or_another_gpu_are_not_compared():
    base, slow = traced([kernel()], seen(microseconds=(1000, 1001))), {"microseconds": (1200, 1201)}
    assert found(verdict(traced([kernel()], seen(grid=2, **slow)), base=base)) == []
    assert found(verdict(traced([kernel()], seen(**slow), gpu=replace(H100, uuid="other")), base=base)) == []
    assert found(verdict(traced([kernel()], seen(block=128, grid=2, **slow)), base=base)) == [
        ("slower", "warn")
    ]
