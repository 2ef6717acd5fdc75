"""After any edit, the runs that a cache has kept give what a search from nothing does."""

import os
import shutil
import subprocess

import msgspec
import pytest

from collectors.builds.cache import Cache
from collectors.builds.host_dumps import with_host_dumps
from collectors.builds.toolkit import with_compilers
from collectors.collect import read_artifacts
from collectors.config.model import Build
from collectors.hardware.devices import find_device
from collectors.identity.names import kernel_name
from collectors.launches.host_code import search
from collectors.launches.host_code.dumps import temporary_dumps
from collectors.launches.host_code.sites import find_sites
from collectors.report import Report

BUILD = Build(name="default", devices=(find_device("h100"),))
KERNELS = """
__global__ void k(int* p) { *p = 1; }
void launch(int threads) { k<<<1, threads>>>(0); }
__global__ void sized(int* p) { *p = 2; }
void by_figures() { cudaFuncAttributes a; cudaFuncGetAttributes(&a, sized); sized<<<1, a.maxThreadsPerBlock>>>(0); }
"""
HEADER = """
extern "C" int cudaDeviceGetAttribute(int*, int, int);
struct Plan { int threads; };
void launch(int); int helper(); int wide(int);
extern const int WIDTH; extern int setting;
"""
FILES = {
    "callers.cpp": """
void by_helper() { launch(helper()); }
void by_constant() { launch(WIDTH); }
void by_global() { launch(setting); }
void by_field(Plan* plan) { launch(plan->threads); }
void by_static() { static int threads = wide(3); launch(threads); }
void by_static_again() { by_static(); }
void direct() { int n[2] = {96, 160}; launch(n[0]); }
""",
    "helpers.cpp": """
const int WIDTH = 128;
int setting = 192;
int helper() { return 64; }
int wide(int n) { return n * 96; }
void make(Plan* plan) { plan->threads = 224; }
""",
}
QUERY = "int n; cudaDeviceGetAttribute(&n, 1, 0);"
EDITS = {
    "a helper's result": ("helpers.cpp", "return 64", "return 2048", {"by_helper"}),
    "a helper that now queries": ("helpers.cpp", "return 64", f"{QUERY} return n", {"by_helper"}),
    "a constant": ("helpers.cpp", "WIDTH = 128", "WIDTH = 32", {"by_constant"}),
    "a global's first value": ("helpers.cpp", "setting = 192", "setting = 416", {"by_global"}),
    "a new writer": (
        "helpers.cpp",
        "224; }",
        f"224; }} void tune() {{ {QUERY} setting = n; }}",
        {"by_global"},
    ),
    "a field": ("helpers.cpp", "plan->threads = 224", f"{QUERY} plan->threads = n / 2", {"by_field"}),
    "a static's helper": ("helpers.cpp", "n * 96", "n * 128", {"by_static_again"}),
    "another index": ("callers.cpp", "n[0]", "n[1]", {"direct"}),
    "a line further down": ("callers.cpp", "void direct", "\nvoid direct", {"direct"}),
}


class Library:
    def __init__(self, root, kernel_dumps, monkeypatch):
        self.root, self.env, self.runs = root, with_compilers(os.environ), set()
        self._kernel_dumps, run_task = kernel_dumps, search.run_task

        def counted(task, interpreter):
            self.runs.add(kernel_name(task.start.symbol))
            return run_task(task, interpreter)

        monkeypatch.setattr(search, "run_task", counted)

    def sites(self, files, cache, registers=None):
        with temporary_dumps(cache) as dumps:
            shutil.copytree(self._kernel_dumps, dumps.folder, dirs_exist_ok=True)
            for name, text in files.items():
                (self.root / name).write_text(HEADER + text)
            env = with_host_dumps(self.env, dumps.folder)
            subprocess.run(["g++", "-c", *files], cwd=self.root, env=env, check=True)
            paths = [self.root / name.replace(".cpp", ".o") for name in ("kernels.o", *files)]
            report, self.runs = Report(build="default"), set()
            read_artifacts(report, self.root, paths, BUILD, self.env, self.root)
            for kernel in report.kernels:
                kernel.registers = registers if registers and kernel.name == "sized" else kernel.registers
            find_sites(report, self.root, self.root, paths, dumps, self.env, BUILD.devices)
        assert not report.notes
        return msgspec.to_builtins(report.sites)


@pytest.fixture(scope="module")
def compiled(nvcc, tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    (root / "kernels.cu").write_text(KERNELS)
    with temporary_dumps() as dumps:
        env = with_host_dumps(with_compilers(os.environ), dumps.folder)
        subprocess.run(["nvcc", "-arch=sm_90", "-c", "kernels.cu"], cwd=root, env=env, check=True)
        yield root, dumps.folder


@pytest.fixture
def library(compiled, monkeypatch):
    return Library(*compiled, monkeypatch)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_repeats_the_runs_that_it_bears_on_and_no_others(library, tmp_path, edit):
    name, old, new, repeated = EDITS[edit]
    edited = FILES | {name: FILES[name].replace(old, new)}
    before = library.sites(FILES, Cache(tmp_path))
    after = library.sites(edited, Cache(tmp_path))
    assert library.runs - {"make", "tune", "helper"} == repeated
    assert after == library.sites(edited, None) != before


def test_new_functions_and_files_repeat_no_run(library, tmp_path):
    before = library.sites(FILES, Cache(tmp_path))
    added = "int unrelated(int n) { int a[4] = {n, n + 1}; return n > 2 ? a[0] : a[1]; }"
    edited = {"a.cpp": "int first() { return 1; }"} | {name: text + added for name, text in FILES.items()}
    assert (library.sites(edited, Cache(tmp_path)), library.runs) == (before, set())


def test_a_kernels_new_figures_repeat_the_runs_that_ask_for_them(library, tmp_path):
    before = library.sites(FILES, Cache(tmp_path))
    after = library.sites(FILES, Cache(tmp_path), registers=128)
    assert library.runs == {"by_figures"}
    assert after == library.sites(FILES, None, registers=128) != before
