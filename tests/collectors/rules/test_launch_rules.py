import pytest

from collectors.facts.launch import Launch
from collectors.hardware.devices import find_device
from collectors.rules.launch import judge_launch, refusals
from tests.support.figures import amd_kernel, found, kernel, launch_text, verdict

WIDE = {"block": (256, 1, 1)}


@pytest.mark.parametrize(
    ("device", "figures", "launch", "rules"),
    [
        ("h100", {"required_block": (16, 16, 1), "launch_bound": 256}, WIDE, ["launch-bound"]),
        ("h100", {"registers": 200, "launch_bound": 256}, {"block": (512, 1, 1)}, ["launch-bound"]),
        ("h100", {}, {"block": (1, 1, 65)}, ["block-shape"]),
        ("h100", {"shared_bytes": 1}, {"dynamic_shared": 49152, "opt_in": False}, ["shared-memory"]),
        ("h100", {"shared_bytes": 1}, {"dynamic_shared": 49152, "opt_in": True}, []),
        ("h100", {"shared_bytes": 64000}, {"dynamic_shared": 16, "opt_in": False}, []),
        ("h100", {"needs_cluster": True}, {"non_portable_cluster": False}, ["cluster"]),
        ("h100", {"needs_cluster": True}, {}, []),
        ("h100", {"cluster": (2, 1, 1), "grid_counts_clusters": True}, {"grid": (3, 1, 1)}, []),
        ("h100", {"stack_bytes": 317_000}, {}, []),
        ("h100", {"stack_bytes": 318_000}, {}, ["stack-memory"]),
        ("sm_90", {"stack_bytes": 600_000}, {}, ["stack-memory"]),
        ("h100", {}, {**WIDE, "grid": (1056, 1, 1), "cooperative": True}, []),
        ("h100", {}, {**WIDE, "grid": (1057, 1, 1), "cooperative": True}, ["cooperative"]),
        ("jetson-tx1", {}, {**WIDE, "grid": (1, 1, 1), "cooperative": True}, ["cooperative"]),
        ("h100", {"cluster": (16, 1, 1)}, {"non_portable_cluster": True}, []),
        ("h100", {}, {"cluster": (32, 1, 1), "non_portable_cluster": True}, ["cluster"]),
        ("h100", {"cluster": (2, 2, 1)}, {"grid": (4, 3, 1)}, ["cluster"]),
        ("h100", {"cluster": (2, 1, 1)}, {"cluster": (4, 1, 1)}, ["cluster"]),
        ("h100", {"max_cluster": 2}, {"cluster": (4, 1, 1)}, ["cluster"]),
        ("a100", {}, {"cluster": (2, 1, 1)}, ["cluster"]),
        ("mi300x", {}, {"block": (1, 1, 128), "grid": (1, 70000, 1)}, []),
        ("mi300x", {}, {**WIDE, "grid": (2**24, 1, 1)}, ["grid-shape"]),
        ("mi300x", {}, {"dynamic_shared": 65536, "opt_in": False}, []),
        ("mi300x", {}, {"dynamic_shared": 65537, "opt_in": True}, ["shared-memory"]),
        ("mi355x", {}, {"dynamic_shared": 160_000}, []),
    ],
)
def test_a_launch_breaks_just_these_rules(device, figures, launch, rules):
    assert list(refusals(judge_launch(kernel(**figures), Launch(**launch), find_device(device)))) == rules


def test_the_message_says_what_happened_and_what_would_fit():
    (finding,) = verdict(kernel(registers=76), launch_text(block=1024)).findings
    assert finding.message == (
        "76 registers allow 768 threads per block, but it is launched with 1024. 64 registers would fit."
    )


def test_an_amd_kernel_is_spoken_of_in_amds_words():
    launch = launch_text(block=512, dynamic_shared=70000)
    messages = [
        it.message for it in verdict(amd_kernel(launch_bound=256), launch, devices=["mi250x"]).findings
    ]
    assert "256 work-items per workgroup" in messages[0]
    assert "70,000 bytes of LDS" in messages[1]


def test_a_stack_that_cannot_fit_fails_with_no_known_launch():
    assert found(verdict(kernel(stack_bytes=400_000))) == [("stack-memory", "fail")]


def test_a_large_cluster_only_warns_while_the_opt_in_is_unknown():
    assert found(verdict(kernel(cluster=(16, 1, 1)))) == [("cluster", "warn")]


def test_what_a_bare_architecture_cannot_settle_is_no_pass():
    result = verdict(kernel(stack_bytes=400_000), devices=["sm_90"])
    assert found(result) == [("not-checked", "warn")]
    assert result.findings[0].message.startswith("stack-memory:")
