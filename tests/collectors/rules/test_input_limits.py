"""Sites for each device, and the largest input."""

import pytest

from collectors.config.loosening import loosenings
from collectors.config.parse import parse_config
from collectors.errors import ConfigError
from collectors.facts.launch import Launch
from collectors.facts.launch_site import InputLimit, LaunchSite, Place
from tests.support.figures import config_text, found, kernel, report, verdict

REQUIRED = '[[input]]\nkernel = "k*"\nname = "{}"\nmax = {}'


def limited(largest, name="pairs", names=("k",)):
    limits = (
        (InputLimit(name, largest, "grid-shape", "grid y", f"ceil({name} / 1024)", 65535),) if largest else ()
    )
    sites = [
        LaunchSite((n,), Launch(block=(64, 1, 1)), (Place("main.cu", 7),), limits=limits, inputs=(name,))
        for n in range(len(names))
    ]
    return report(*map(kernel, names), sites=sites, sites_read_as=["h100"])


@pytest.mark.parametrize(
    ("before", "after", "warns"),
    [(None, 500, True), (900, 500, True), (500, 500, False), (500, 900, False), (500, None, False)],
)
def test_a_limit_warns_when_it_appears_or_falls(before, after, warns):
    result = verdict(limited(after), base=limited(before))
    assert [(it.rule, it.input, it.largest) for it in result.findings] == [
        ("input-limit", "pairs", after)
    ] * warns


def test_renaming_the_input_is_no_news():
    assert verdict(limited(500, "couples"), base=limited(500)).findings == []


def test_a_base_that_an_earlier_release_measured_makes_no_limit_new():
    older = report(kernel(), sites=[LaunchSite((0,), Launch(block=(64, 1, 1)))])
    assert verdict(limited(500), base=older).findings == []


def test_the_copies_of_a_template_give_one_warning():
    (finding,) = verdict(limited(500, names=("k<1>", "k<2>", "k<3>"))).findings
    assert finding.kernel == "k<1>" and "2 other kernels" in finding.message


@pytest.mark.parametrize(
    ("name", "most", "expected"),
    [("pairs", 501, [("grid-shape", "fail")]), ("pairs", 500, [("input-limit", "warn")])],
)
def test_an_input_that_must_work_fails_under_the_ordinary_rule(name, most, expected):
    assert found(verdict(limited(500), REQUIRED.format(name, most))) == expected


@pytest.mark.parametrize(("name", "is_used"), [("pairs", True), ("pears", False)])
def test_an_input_that_no_launch_depends_on_is_not_taken_for_one_that_works(name, is_used):
    assert ("[[input]] 1" in verdict(limited(None), REQUIRED.format(name, 9)).used_entries) == is_used


def test_an_input_needs_its_size_and_lowering_it_loosens_the_config():
    with pytest.raises(ConfigError, match="max"):
        parse_config(config_text('[[input]]\nkernel = "k"\nname = "n"'))
    base, head = (parse_config(config_text(REQUIRED.format("n", most))) for most in (2000, 1000))
    assert list(loosenings(base, head)) == ["no longer requires n = 2,000 to work for k*"]


@pytest.mark.parametrize(("device", "expected"), [("h100", "fail"), ("h200", None), ("h20", "warn")])
def test_a_site_counts_on_its_own_devices_and_only_warns_on_one_that_the_code_was_not_read_as(
    device, expected
):
    sites = [LaunchSite((0,), Launch(block=(512, 1, 1)), devices=("h100",))]
    head = report(kernel(launch_bound=256), sites=sites, sites_read_as=["h100", "h200"])
    assert found(verdict(head, devices=[device])) == [("launch-bound", expected)] * bool(expected)
