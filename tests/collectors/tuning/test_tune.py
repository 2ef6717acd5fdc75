import json

import msgspec
import pytest

from collectors.advice.rebuilder import open_workshop
from collectors.config.parse import read_config
from collectors.facts.observed import Trace
from collectors.tuning.model import Tuning
from collectors.tuning.text import tuning_text
from collectors.tuning.tune import tune_with
from tests.collectors.advice.projects import HUNGRY, apply, config
from tests.support import tools
from tests.support.command import boundwatch, check
from tests.support.figures import H100, seen


class StandInGpu:
    """Spills cost it time, and the program fails where the kernel has 40 registers or fewer."""

    gpu = H100

    def __init__(self):
        self.order = []

    def run(self, copy, report):
        (kernel,) = report.kernels
        self.order.append(copy.top)
        launch = seen(block=512, microseconds=[100 + kernel.spill_bytes])
        failure = "exited with status 3" if kernel.registers <= 40 else None
        return msgspec.structs.replace(report, gpu=H100, trace=Trace([launch], failure=failure))


def test_distinct_candidates_are_timed_in_turn_and_the_fastest_is_the_patch(repo, nvcc):
    source = HUNGRY + "__global__ void __launch_bounds__(1024) k(double* x) { work(x, x[0]); }\n"
    repo.commit(
        {
            "main.cu": source,
            "boundwatch.toml": config("nvcc -arch=sm_90 -cubin main.cu", rest='run = "./app"'),
        }
    )
    parsed, timer = read_config(repo.path / "boundwatch.toml"), StandInGpu()

    with open_workshop(repo.path, parsed, lambda line: None, None) as workshop:
        tuning = tune_with(workshop, timer, parsed.builds[0], "k", repeats=3)

    dropped = {it.text: it.dropped for it in tuning.candidates}
    assert dropped["__launch_bounds__(512, 3)"] == "`./app` exited with status 3."
    assert "same machine code" in dropped["__launch_bounds__(512, 2)"]
    assert tuning.best is tuning.candidates[0]
    assert (tuning.best.nanoseconds, tuning.best.figures[0].spill_bytes) == ((100_000,) * 3, 0)
    assert "wider than its largest known block, 512" in tuning.notes[0]
    count = sum(bool(it.nanoseconds) for it in tuning.candidates)
    last, before = timer.order[-count:], timer.order[-2 * count : -count]
    assert (len(set(last)), set(last) == set(before), last != before) == (count, True, True)
    assert msgspec.json.decode(msgspec.json.encode(tuning), type=Tuning) == tuning
    assert f"* {tuning.best.text}" in "\n".join(tuning_text(tuning, 100))
    apply(repo.path, tuning.patch)
    assert f"void {tuning.best.text} k(" in (repo.path / "main.cu").read_text()


def test_what_tuning_lacks_is_named(repo):
    repo.commit({"boundwatch.toml": config()})
    assert 'has no "run" command' in boundwatch("tune", "k", repo.path).stderr

    repo.commit({"boundwatch.toml": config(rest='run = "./app"')})
    result = boundwatch("tune", "k", repo.path, "--gpu", "99")
    assert result.returncode == 2
    assert "no GPU 99" in result.stderr


@pytest.mark.gpu
def test_tuning_takes_a_spilling_kernel_back_to_its_good_time(repo, nvcc):
    def tuned():
        return json.loads(boundwatch("tune", "gemm", repo.path, "--json", "--repeats", "3").stdout)["tuning"]

    tools.h100()
    repo.commit_case("spill-regression", "good")
    good = next(it for it in tuned()["candidates"] if it["is_current"])
    repo.commit_case("spill-regression", "bad")

    tuning = tuned()

    winner = tuning["candidates"][tuning["winner"]]
    assert winner["median_nanoseconds"] <= 1.05 * good["median_nanoseconds"]
    assert winner["figures"][0]["verdict"] == "launched"
    apply(repo.path, tuning["patch"])
    assert check(repo.path, gpu=True)["status"] == "pass"
