"""Explaining builds of two commits, as a worker does, and comparing them, as the site does."""

import re

import msgspec
import pytest

from collectors.config.parse import parse_config
from collectors.explain.compare import compare
from collectors.explain.explain import explain
from collectors.explain.model import Explained, Wanted
from tests.collectors.explain.commits import BASE, CAUSES, FILTERS, HEAD, line_of
from tests.support import tools

NAMES = ["constant", "inlined", "unrolled", "bounded", "untouched"]


def explained(folder, source, width, typed):
    (folder / "include").mkdir()
    (folder / "include/filters.cuh").write_text(FILTERS)
    (folder / "main.cu").write_text(source)
    command = f"nvcc -arch=sm_90 -cubin -Xptxas -v -Iinclude -DWIDTH={width} main.cu -o main.cubin 2>log"
    config = parse_config(f'[[build]]\nname = "default"\ncommand = "{command}"\nrun = "touch ran"')
    wanted = [Wanted(name) for name in (*NAMES, typed, "absent")] + [Wanted("constant", "sm_80")]
    result = explain(folder, config, "default", wanted)
    return msgspec.json.decode(msgspec.json.encode(result), type=Explained)


def by_name(result):
    return {explanation.kernel.partition("<")[0]: explanation for explanation in result.explanations}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("café")


@pytest.fixture(scope="module")
def result(nvdisasm, folder):
    return explained(folder, HEAD, 30, "typed<double>")


@pytest.fixture(scope="module")
def head(result):
    return by_name(result)


@pytest.fixture(scope="module")
def base(nvdisasm, tmp_path_factory):
    return by_name(explained(tmp_path_factory.mktemp("base"), BASE, 4, "typed<float>"))


@pytest.mark.parametrize("name", CAUSES)
def test_the_first_line_named_is_the_cause(base, head, name):
    comparison = compare(base[name], head[name])
    first = comparison.causes[0]
    assert (first.source, first.line, first.last_line) == ("main.cu", *[line_of(CAUSES[name])] * 2)
    assert comparison.origin == "diff"
    assert f"main.cu:{first.line}" in comparison.sentence
    assert str(head[name].peak[0]) in comparison.sentence


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("constant", "fed by the change to kTaps at"),
        ("inlined", "fed by the new call of relax at"),
        ("bounded", "of them in a loop at"),
        ("bounded", "fed by the change to its launch bounds at"),
        ("typed", "its template arguments went from <float> to <double>"),
    ],
)
def test_the_sentence_says_what_kind_of_change_it_was(base, head, name, words):
    assert words in compare(base[name], head[name]).sentence


def test_growth_from_a_flag_is_not_in_the_diff_though_a_comment_changed_and_the_lines_moved(base, head):
    comparison = compare(base["untouched"], head["untouched"])
    assert (comparison.origin, comparison.causes) == ("elsewhere", [])
    assert "the cause is not in the diff" in comparison.sentence


def test_a_new_compiler_is_named_when_no_line_changed(base, head):
    old = msgspec.structs.replace(base["untouched"], compiler="CUDA 12.9")
    assert "but its compiler went from CUDA 12.9 to CUDA 1" in compare(old, head["untouched"]).sentence


def test_source_that_was_cut_never_clears_the_diff(base, head):
    comparison = compare(base["untouched"], msgspec.structs.replace(head["untouched"], has_all_source=False))
    assert comparison.origin == "unknown"
    assert "not in the diff" not in comparison.sentence


def test_a_kernel_that_shrank_has_no_cause(base, head):
    comparison = compare(head["constant"], base["constant"])
    assert (comparison.origin, comparison.causes) == ("no-growth", [])


def test_only_the_commits_lines_are_marked_and_a_function_new_to_the_kernel_is_told_apart(base, head):
    sections = {
        section.names[0]: section.rows for section in compare(base["inlined"], head["inlined"]).sections
    }
    marked = [(row.change, row.head.text.strip()) for row in sections["inlined"] if row.change != "same"]
    assert marked == [
        ("changed", "float x = p[i] + 2.0f;"),
        ("added", "x += relax<20>(p + i, n);"),
        ("changed", "p[i] = x * 5.0f;"),
    ]
    assert {row.change for row in sections["halve"]} == {"same"}
    assert {row.change for row in sections["relax"] + sections["blend"]} == {"entered"}


def test_a_function_that_moved_to_another_file_has_not_changed(base, head):
    moved = [
        msgspec.structs.replace(excerpt, source=excerpt.source.replace("filters", "old"))
        for excerpt in base["untouched"].excerpts
    ]
    old = msgspec.structs.replace(base["untouched"], excerpts=moved)
    assert compare(old, head["untouched"]).origin == "elsewhere"


def test_spills_add_up_to_what_ptxas_printed_and_the_peak_fits_the_registers(head, folder):
    pattern = r"for _Z\d+([a-z]+).*\n.* (\d+) bytes spill stores, (\d+) bytes spill loads\n.*Used (\d+) reg"
    printed = {
        name: tuple(map(int, rest)) for name, *rest in re.findall(pattern, (folder / "log").read_text())
    }
    assert printed["bounded"][0] > 0
    for name, kernel in head.items():
        stores = sum(line.spill_bytes for line in kernel.lines)
        assert (stores, sum(line.spill_load_bytes for line in kernel.lines), kernel.registers) == printed[
            name
        ]
        assert max(line.live_registers for line in kernel.lines) == kernel.peak_registers <= kernel.registers


def test_only_spills_inside_the_loop_are_marked(head):
    lines = {line.line: line for line in head["bounded"].lines if line.source == "include/filters.cuh"}
    loading, blending = lines[line_of("p[k * 64]", FILTERS)], lines[line_of("left * right", FILTERS)]
    assert loading.spill_bytes and not loading.spills_in_loop
    assert blending.spills_in_loop and blending.loop_spill_bytes == blending.spill_bytes > 0


def test_lines_are_followed_through_inlined_functions(head):
    lines = {line.place: line for line in head["inlined"].lines}
    inner = next(line for line in lines.values() if line.function == "blend")
    middle = lines[inner.called_from[0]]
    outer = lines[middle.called_from[0]]
    assert (middle.function, middle.calls, outer.calls) == ("relax", ("blend",), ("relax",))
    assert (outer.source, outer.line) == ("main.cu", line_of("x += relax<20>"))
    assert 20 <= inner.live_registers <= middle.live_registers <= outer.live_registers


def test_what_cannot_be_explained_is_listed_and_the_rest_still_is(result):
    assert [(entry.key, entry.arch) for entry in result.unexplained] == [
        ("absent", None),
        ("constant", "sm_80"),
    ]
    assert [explanation.key for explanation in result.explanations] == [*NAMES, "typed<double>"]


def test_explaining_runs_nothing_and_changes_no_figure(head, folder):
    assert not (folder / "ran").exists()
    flags = ["-arch=sm_90", "-cubin", "-Xptxas=-v", "-Iinclude", "-DWIDTH=30"]
    plain = tools.run("nvcc", *flags, "main.cu", "-o", "plain.cubin", cwd=folder)
    figures = r"\d+ bytes spill \w+|Used \d+ registers"
    assert re.findall(figures, plain) == re.findall(figures, (folder / "log").read_text())
