"""A library whose dispatchers are followed in parts. The sizes at which that begins are scaled down."""

import os
import subprocess

import pytest

from collectors.builds.host_dumps import with_host_dumps
from collectors.builds.toolkit import with_compilers
from collectors.collect import read_artifacts
from collectors.config.model import Build
from collectors.hardware.devices import find_device
from collectors.launches.host_code import interpreter, outcomes, program, view
from collectors.launches.host_code.dumps import temporary_dumps
from collectors.launches.host_code.sites import find_sites
from collectors.report import Report

BUILD = Build(name="default", devices=(find_device("h100"),))
SOURCE = """
#include <utility>
struct Node { int op, size; };
__device__ int out;
bool prefers_extended();
template <int N> __global__ void filler() {}
__global__ void __launch_bounds__(128) too_wide() { out = 1; }
__global__ void __launch_bounds__(128) ruled_out() { out = 2; }
__global__ void __launch_bounds__(128) either_way() { out = 3; }

template <int First, int... N> void fill(int op, std::integer_sequence<int, N...>) {
  ((op == First + N ? filler<First + N><<<1, 32>>>() : void()), ...);
}
template <int First, int Count> void family(int op) { fill<First>(op, std::make_integer_sequence<int, Count>()); }

static void wrapper(void (*kernel)(), int threads) {
  if (prefers_extended()) cudaLaunchKernel((void*)kernel, 1, threads, nullptr, 0, 0);
  else kernel<<<1, threads>>>();
}
static void part(const Node* node, bool is_wide) {
  if (node->op == 1000) too_wide<<<1, 256>>>();
  if (node->op == 1001) wrapper(either_way, 256);
  if (is_wide) ruled_out<<<1, 256>>>();
  family<0, 4>(node->op);
}
static void hub(const Node* node, int mode) {
  if (node->op < 4 || node->op >= 1000) part(node, false);
  else if (mode) family<4, 8>(node->op);
}
#define MIX hash = hash * 31 + node->size;
#define TEN(x) x x x x x x x x x x
static int special(const Node* node) {
  unsigned hash = node->op;
  TEN(TEN(TEN(MIX MIX)))
  if (node->size == 7) filler<0><<<1, 32>>>();
  return node->size == 7;
}
void compute(const Node* node, int mode) {
  if (!special(node)) hub(node, MODE);
}
"""


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (program, outcomes, view):
        monkeypatch.setattr(module, "WHOLE_KERNELS", 10)
    for module in (outcomes, view):
        monkeypatch.setattr(module, "PART_KERNELS", 4)


@pytest.fixture(scope="module")
def doubts_of(nvcc, tmp_path_factory):
    """For a mode that the entry point hands on, the doubts about each refused kernel's launches."""
    env, built = with_compilers(os.environ), {}
    with temporary_dumps() as free, temporary_dumps() as fixed:
        for mode, dumps in (("mode", free), ("1", fixed)):
            root = tmp_path_factory.mktemp("library")
            (root / "library.cu").write_text(SOURCE)
            command = ["nvcc", "-w", "-arch=sm_90", f"-DMODE={mode}", "-c", "library.cu"]
            subprocess.run(command, cwd=root, env=with_host_dumps(env, dumps.folder), check=True)
            built[mode] = root, dumps

        def read(mode):
            root, dumps = built[mode]
            report, paths = Report(build="default"), [root / "library.o"]
            read_artifacts(report, root, paths, BUILD, env, root)
            find_sites(report, root, root, paths, dumps, env, BUILD.devices)
            doubts = {}
            for site in report.sites:
                if site.launch.threads == 256:
                    doubts.setdefault(report.kernels[site.kernels[0]].name, set()).add(site.guard)
            return doubts

        yield read


def test_a_part_fails_only_for_what_its_callers_ask_of_it(doubts_of):
    assert doubts_of("1") == {"too_wide": {None}, "either_way": {None}}


def test_an_entry_point_that_is_too_large_leaves_the_answer_to_the_main_dispatcher(doubts_of, monkeypatch):
    monkeypatch.setattr(interpreter, "_MAX_BYTES_CONFIRMING", 1_000_000)
    assert doubts_of("mode") == {"too_wide": {None}, "either_way": {None}}


def test_a_dispatcher_that_is_given_a_constant_cannot_stand_in_for_its_callers(doubts_of, monkeypatch):
    monkeypatch.setattr(interpreter, "_MAX_BYTES_CONFIRMING", 1_000_000)
    doubts = doubts_of("1")
    assert doubts.keys() == {"too_wide", "either_way", "ruled_out"}
    assert None not in set().union(*doubts.values())
