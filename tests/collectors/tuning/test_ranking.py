import pytest

from collectors.errors import BoundwatchError
from collectors.tuning.model import Candidate
from collectors.tuning.ranking import kernel_time, ranked, summary, winner_of
from collectors.tuning.selection import matching_keys, sole_key
from collectors.tuning.timer import with_gpu
from tests.support.figures import kernel, report, seen


def outcome(current, other):
    def candidate(text, times):
        nanoseconds = tuple(1000 * it for it in times)
        return Candidate(text=text, is_current=text == "now", nanoseconds=nanoseconds)

    candidates = ranked([candidate("now", current), candidate("other", other)])
    winner = winner_of(candidates)
    return None if winner is None else candidates[winner].text, summary(candidates, winner)


def test_a_gain_above_the_noise_wins():
    assert outcome((100, 101, 102), (90, 90, 91)) == (
        "other",
        "other takes 90 µs, down from 101 µs: 10.9% less, where runs differ by 2.0%.",
    )


@pytest.mark.parametrize(
    ("current", "other"),
    [
        ((100, 100, 100), (99, 99, 99)),
        ((100, 101, 102), (90, 95, 103)),
        ((100, 101, 120), (94, 95, 96)),
        ((100, 100, 100), (150, 150, 150)),
    ],
    ids=["too small", "not in every run", "within the spread", "slower"],
)
def test_any_other_gain_is_noise(current, other):
    winner, sentence = outcome(current, other)

    assert winner is None
    assert sentence.startswith("Nothing beats the noise")


def test_anything_that_runs_beats_a_source_that_does_not():
    assert outcome((), (5, 6, 7))[0] == "other"
    assert outcome((), ()) == (None, "No candidate could be timed.")


def test_a_program_that_launches_more_when_faster_still_shows_its_gain():
    faster = seen(microseconds=[5])

    assert kernel_time([faster, seen(block=64, microseconds=[1])], {faster.launch: 10}) == 51_000


def test_a_kernel_is_named_by_key_glob_or_short_name():
    kernels = report(kernel("ns::scan<int>"), kernel("ns::scan<float>"), kernel("scan_all")).kernels
    both = ["ns::scan<int>", "ns::scan<float>"]

    assert matching_keys("ns::scan<int>", kernels) == both[:1]
    assert matching_keys("scan", kernels) == matching_keys("*scan<*", kernels) == both
    assert sole_key("scan", both, both[1:], "./app") == both[1]
    with pytest.raises(BoundwatchError, match="matches 2 kernels that are launched"):
        sole_key("scan", both, both, "./app")
    with pytest.raises(BoundwatchError, match='Did you mean "scan_all"'):
        matching_keys("scan_al", kernels)


def test_gpus_are_counted_among_the_visible_ones():
    assert with_gpu({}, 1) == {"CUDA_VISIBLE_DEVICES": "1"}
    assert with_gpu({"CUDA_VISIBLE_DEVICES": "4, 7"}, 1) == {"CUDA_VISIBLE_DEVICES": "7"}
    with pytest.raises(BoundwatchError, match="leaves 1 GPU"):
        with_gpu({"CUDA_VISIBLE_DEVICES": "4"}, 1)
