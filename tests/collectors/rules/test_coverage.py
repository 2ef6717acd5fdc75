"""Which kernels count as judged, and when a change is told that fewer are."""

import pytest
from msgspec.structs import replace

from collectors.config.loosening import loosenings
from collectors.config.parse import parse_config
from collectors.errors import ConfigError
from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite, Place
from collectors.output.unjudged import unjudged_of
from collectors.rules.assess import assess
from collectors.rules.tally import Tally
from tests.support.figures import H100, config_text, found, kernel, report, seen, traced, verdict

WHOLE = {"block": (256, 1, 1), "grid": (1, 1, 1), "dynamic_shared": 0}


def site(*kernels, **launch):
    return LaunchSite(kernels, Launch(**launch), (Place("main.cu", 7),))


def test_a_cooperative_launch_that_an_h200_refuses_fails_on_an_h100():
    h200 = replace(H100, name="NVIDIA H200", memory_bytes=150_000_000_000)
    refused = seen(block=1024, grid=1000, cooperative=True, error="cudaErrorCooperativeLaunchTooLarge")
    assert found(verdict(traced([kernel()], refused, gpu=h200))) == [("cooperative", "fail")]


def test_stubs_and_ignored_kernels_are_not_counted():
    kernels = kernel("k"), kernel("stub", is_stub=True), kernel("theirs"), kernel("unknown")
    result = verdict(report(*kernels, sites=[site(0, **WHOLE)]), top='ignore = ["theirs"]')
    assert result.coverage.overall == Tally(judged=1, unknown=1)


def test_a_kernel_is_judged_only_if_it_is_on_every_device():
    head = traced([kernel(), kernel(arch="sm_89")], seen(kernels=(0, 1)))
    coverage = verdict(head, devices=("h100", "RTX 4090")).coverage
    assert coverage.by_device == {"h100": Tally(judged=1), "rtx-4090": Tally(partly_judged=1)}
    assert coverage.overall == Tally(partly_judged=1)


def test_unknown_kernels_that_take_the_fewest_threads_come_first():
    kernels = kernel("roomy", 32), kernel("tight", 80), kernel("tightest", 200), kernel("known", 40)
    assessment = assess(report(*kernels, sites=[site(3, **WHOLE)]), parse_config(config_text()))
    (group,) = unjudged_of(assessment)
    assert (
        group.listing(2)
        == "tightest (takes 256 threads on h100), tight (takes 768 threads on h100) and 1 more"
    )
    assert "`simulate = true`" in group.step
    ranked = sorted(assessment.standings.values(), key=lambda it: it.urgency)
    assert [it.kernel.key for it in ranked] == ["tightest", "tight", "known", "roomy"]


def test_instantiations_that_are_no_longer_judged_give_one_warning():
    def build(**launch):
        return report(kernel("k<1>"), kernel("k<2>"), sites=[site(0, **launch), site(1, **launch)])

    (finding,) = verdict(build(), base=build(**WHOLE)).findings
    assert (finding.rule, finding.severity) == ("coverage-fell", "warn")
    assert finding.message.endswith("The same holds for 1 other instantiation.")
    assert found(verdict(build(), base=build())) == found(verdict(build(**WHOLE), base=build())) == []


@pytest.mark.parametrize("value", ["90", "-0.1", "true", '"0.9"', "nan"])
def test_min_coverage_is_a_share(value):
    with pytest.raises(ConfigError, match="a share from 0 to 1"):
        parse_config(config_text(top=f"min_coverage = {value}"))


def test_min_coverage_below_a_table_is_refused_and_lowering_it_is_a_loosening():
    with pytest.raises(ConfigError, match="Move it above the first table"):
        parse_config(config_text("min_coverage = 0.9"))
    strict, loose = (parse_config(config_text(top=top)) for top in ("min_coverage = 0.9", ""))
    assert list(loosenings(strict, loose)) == ["lowers min_coverage from 0.9 to 0"]
