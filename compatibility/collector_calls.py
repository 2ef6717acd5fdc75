"""Functions of the collectors and workers that Boundwatch itself no longer calls."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite
from collectors.rules.figure_changes import figure_changes
from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.rules.standing import Standing
from collectors.wording import with_commas
from workers.client import Client
from workers.gpus import hold_gpu
from workers.job import run_job_on
from workers.node import Node
from workers.protocol import Claim
from workers.runner import Runner


class Difference(NamedTuple):
    figure: str
    before: str
    after: str
    is_worse: bool | None  # None where neither way is better


def differences(before: KernelOnDevice, after: KernelOnDevice) -> Iterator[Difference]:
    for figure, old, new, is_worse in figure_changes(before, after):
        yield Difference(figure, with_commas(old), with_commas(new), is_worse)


def point_of(standing: Standing) -> KernelOnDevice:
    return standing.on_device


def could_be(site: Launch, launch: Launch) -> bool:
    """Whether they agree wherever both are known."""
    return LaunchSite((), site).allows(launch)


def run_job(client: Client, claim: Claim, isolate: bool, should_stop: Callable[[], bool]) -> None:
    """With no worker around it: under the default limits, and on the first free GPU."""
    with hold_gpu(None) as slot:
        run_job_on(client, claim, Node("", [], Runner(slot=slot, use_bubblewrap=isolate)), should_stop)
