"""How simulated launches are weighed against a trace, a base and a fork."""

import pytest

from collectors.config.forks import fork_config
from collectors.config.loosening import loosenings
from collectors.config.older import CONFIG_FORMAT, config_in_format
from collectors.config.parse import parse_config
from collectors.errors import ConfigError
from collectors.facts.launch import Launch
from collectors.facts.observed import Observed, Simulation, Trace
from collectors.kernels import Kernel, Module
from collectors.report import Gpu, Report
from collectors.rules.assess import assess
from collectors.rules.judge import judge

H200 = Gpu("NVIDIA H200", "sm_90", 132, 141 << 30, "CUDA 13.0")
CONFIG = '[[build]]\ncommand = "make"\nrun = "./app"\nsimulate = true\ndevices = ["h100", "t4"]\n'


def seen(block, error=None):
    return Observed("k", (0, 1), Launch(block=(block, 1, 1), grid=(1, 1, 1)), 1, error)


def assessed(simulated, traced=None, config=CONFIG, registers=(32, 32), ending=None):
    kernels = [
        Kernel("k", "k", arch, count, 0, 0, None, 0, 0, "app", 0, key="k")
        for arch, count in zip(("sm_90", "sm_75"), registers, strict=True)
    ]
    report = Report(
        build="default", kernels=kernels, modules=[Module(0, "app", 0, "app", "program", ["sm_90", "sm_75"])]
    )
    report.simulations = [Simulation(device, own, ending=ending) for device, own in simulated.items()]
    if traced:
        report.gpu, report.trace = H200, Trace(traced)
    return assess(report, parse_config(config))


def said(verdict):
    return sorted((it.rule, it.severity, it.device, it.evidence) for it in verdict.findings if not it.waived)


def test_a_simulated_launch_counts_on_its_own_device_alone_and_is_never_shown_as_launched():
    head = assessed({"h100": [seen(1024)], "t4": [seen(256)]}, registers=(32, 128))
    assert said(judge(head)) == []
    assert [(it.block, it.result) for it in head.standings.values()] == [
        (1024, "simulated to launch"),
        (256, "simulated to launch"),
    ]
    assert judge(head).coverage.launched_on_gpu == 0


def test_a_simulation_settles_what_another_gpus_trace_only_suggested():
    traced = [seen(1024)]
    assert ("registers", "warn", "t4", "predicted") in said(
        judge(assessed({"h100": traced}, traced, registers=(32, 128)))
    )
    assert said(judge(assessed({"h100": traced, "t4": [seen(256)]}, traced, registers=(32, 128)))) == []


def test_a_real_gpu_outranks_the_simulation_of_its_twin():
    verdict = judge(assessed({"h100": [seen(2048, "cudaErrorInvalidValue")], "t4": [seen(64)]}, [seen(256)]))
    assert said(verdict) == [
        ("block-shape", "warn", "h100", "simulated"),
        ("disagreement", "warn", "h100", "observed"),
    ]
    verdict = judge(assessed({"h100": [seen(128)], "t4": [seen(64)]}, [seen(256)]))
    assert said(verdict) == [("disagreement", "warn", "h100", "observed")]


def test_a_commit_that_was_not_simulated_says_so_and_borrows_the_bases_launches():
    base = assessed({"h100": [seen(1024)], "t4": [seen(256)]})
    verdict = judge(assessed({}, registers=(128, 128)), base)
    assert [it for it in said(verdict) if it[0] in ("registers", "not-checked")] == [
        ("not-checked", "warn", None, "simulated"),
        ("registers", "warn", "h100", "predicted"),
    ]


def test_a_fork_cannot_pass_by_hiding_a_simulated_launch():
    base = assessed({"h100": [seen(1024)], "t4": [seen(256)]})
    head = assessed({"h100": [], "t4": []}, registers=(128, 32))
    assert ("registers", "fail", "h100", "predicted") in said(judge(head, base, is_fork=True))


@pytest.mark.parametrize("source", ["simulation", "trace"])
def test_a_tuners_trials_can_be_waived(source):
    config = f'{CONFIG}[[waiver]]\nkernel = "k"\nfrom = "{source}"\nreason = "It tries each size"'
    head = assessed({"h100": [seen(2048, "cudaErrorInvalidValue")], "t4": [seen(64)]}, config=config)
    assert judge(head).status(count_inherited=True) == "pass"


def test_simulate_needs_a_program_and_turning_it_off_is_told():
    with pytest.raises(ConfigError, match='"simulate" needs "run"'):
        parse_config(CONFIG.replace('run = "./app"\n', ""))
    off = CONFIG.replace("simulate = true\n", "")
    assert list(loosenings(parse_config(CONFIG), parse_config(off))) == [
        "no longer simulates the program of the build default"
    ]
    assert parse_config(fork_config(off, CONFIG)).builds[0].simulate
    assert not parse_config(fork_config(off.replace('run = "./app"\n', ""), CONFIG)).builds[0].simulate


def test_an_older_worker_gets_the_config_without_the_words_that_it_would_refuse():
    config = (
        f'{CONFIG}simulate_timeout = 5\n[[waiver]]\nkernel = "k"\nfrom = "simulation"\nreason = "A tuner"'
    )
    older = config_in_format(config, 1)
    assert "simulat" not in older and parse_config(older).builds[0].run == "./app"
    assert config_in_format(config, CONFIG_FORMAT) == config
