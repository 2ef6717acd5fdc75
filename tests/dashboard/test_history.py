import random

from collectors.facts.launch import Launch
from collectors.report import Gpu, Outcome
from collectors.rules.kernel_table import points_by_key
from dashboard.history.search import tightest
from dashboard.history.storage import assessment_of, load_report, store_report
from dashboard.history.tables import ranked_rows
from dashboard.history.timeline import timeline
from dashboard.models.history import Blob, Change
from tests.support.figures import amd_kernel, kernel, report


def registers_over_time(history, position, key):
    run = history.commit(position).runs.get()
    samples = timeline(run, key, points_by_key(assessment_of(run))[key])
    return [
        (history.shas.index(it.commit.sha), it.points["h100"].registers if it.points else None)
        for it in samples
    ]


def test_a_report_is_stored_whole(db):
    outcome = Outcome(0, Launch(block=(8, 8, 1), opt_in=False), (8, 8, 1), "refused", "CUDA_ERROR_X", 32)
    whole = report(
        kernel(cluster=(2, 1, 1), stack_bytes=None, source="é.cu", line=3, fingerprint=2**32 - 1),
        amd_kernel("a", module=1),
        gpu=Gpu("H100", "sm_90", 132, 80 << 30, "CUDA 13.0"),
        outcomes=[outcome],
    )
    assert load_report(*store_report(whole)) == whole


def test_kernels_that_do_not_change_cost_no_rows_and_their_names_are_stored_once(history):
    def many(first):
        return report(kernel("k0", first), *(kernel(f"k{number}") for number in range(1, 200)))

    history.grow(4).measure_all([many(32), many(32), many(33), many(33)])
    assert [(it.kind, it.key) for it in Change.objects.all()] == [("changed", "k0")]
    assert (
        Blob.objects.count() == 7
    )  # the config, the log, the names, and two sets of figures with their tables


def test_a_timeline_is_the_same_from_wherever_it_is_entered(history):
    results = [
        report(kernel("other")),
        20,
        None,
        30,
        report(kernel("k<int>", 30)),
        report(kernel("k<int>", 40)),
    ]
    history.grow(7).measure_all([*results, report(kernel("other"))])
    expected = [(1, 20), (3, 30), (4, 30), (5, 40), (6, None)]
    assert registers_over_time(history, 1, "k") == registers_over_time(history, 5, "k<int>") == expected


def test_commits_off_the_branch_are_compared_with_their_own_ancestors(history):
    history.grow(1)
    history.repo.git("switch", "--create", "side")
    history.shas += [history.repo.commit(subject=f"Side {number}") for number in (1, 2)]
    history.repo.git("switch", "main")
    history.grow(1, commits=["side"]).measure(2, 80)
    history.track(commits=["side~1"]).measure(1, 30)
    history.measure(3, 50), history.measure(0, 20)
    assert (
        registers_over_time(history, 1, "k")
        == registers_over_time(history, 2, "k")
        == [(0, 20), (1, 30), (2, 80)]
    )
    assert registers_over_time(history, 0, "k") == [(0, 20), (3, 50)]
    assert (history.commit(2).status, history.alerts()) == ("fail", [])


def test_a_long_line_of_similar_blobs_reads_back_whole_and_none_is_more_than_two_steps_away(db):
    dice = random.Random(0)
    lines, stored, like = [dice.randbytes(16) for _ in range(4000)], {}, None
    for _ in range(150):
        for _ in range(20):
            lines[dice.randrange(len(lines))] = dice.randbytes(16)
        like = Blob.store(content := b"".join(lines), like)
        stored[like] = content
    assert all(Blob.load(digest) == content for digest, content in stored.items())
    assert not Blob.objects.filter(whole__whole__whole__isnull=False).exists()
    assert sum(len(it.data) for it in Blob.objects.all()) < sum(map(len, stored.values())) / 12


def test_one_template_does_not_fill_the_list_of_the_tightest_kernels(history):
    kernels = [kernel(f"tiled<{it}>", 100 + it) for it in range(5)] + [kernel("plain", 32)]
    run = history.grow(1).measure(0, report(*kernels))
    assert [it[0] for it in tightest(ranked_rows(run), 2)] == ["tiled<4>", "plain"]
    assert [it[0] for it in tightest(ranked_rows(run), 3)] == ["tiled<4>", "tiled<3>", "plain"]
