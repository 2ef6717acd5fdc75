import fcntl
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from collectors.builds.cache import Cache, open_cache
from collectors.builds.compilers.interception import Compilers
from collectors.builds.eviction import READY, trim
from collectors.builds.installations import installed
from collectors.checkouts.places import first_free_folder
from collectors.config.model import Build
from collectors.errors import ConfigError
from collectors.launches.host_code.dumps import Dumps
from collectors.launches.kept_sites import with_kept_sites
from collectors.report import Report
from tests.support.command import check, rules

SOURCE = """#include <n.h>
#if __has_include("more.h")
#include "more.h"
#endif
int main() { return N; }
"""


class Project:
    """Compiled and linked by one command. Its exit status shows which headers it was built from."""

    def __init__(self, folder):
        self.folder, self.cache, self._builds = folder, Cache(folder / "cache"), 0
        self.write({"main.c": SOURCE, "second/n.h": "#define N 1"})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)

    def build(self, flags="", cache=None, **env):
        """The program's exit status, and whether it came from the cache."""
        (scratch := self.folder / f"scratch-{os.urandom(4).hex()}").mkdir()
        compilers = Compilers(scratch)
        env = compilers.intercepted(os.environ | env, Build("default"), cache or self.cache)
        command = f"gcc -Ifirst -Isecond {flags} main.c -o app && ./app"
        return subprocess.run(command, shell=True, cwd=self.folder, env=env).returncode, bool(
            compilers.told("reused")
        )

    def entries(self):
        return sorted((self.folder / "cache/entries").glob("*/*"))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    assert project.build() == (1, False)
    return project


def test_a_compile_is_reused_only_while_all_that_it_read_or_looked_for_is_the_same(project):
    assert project.build() == (1, True)
    before = (project.folder / "second/n.h").stat()
    project.write({"second/n.h": "#define N 2"})
    os.utime(project.folder / "second/n.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.build() == (2, False)
    project.write({"second/n.h": "#define N 1"})
    assert project.build() == (1, True)
    project.write({"first/n.h": "#define N 3"})  # it hides the other
    assert project.build() == (3, False)
    project.write({"more.h": "#undef N\n#define N 4"})
    assert project.build() == (4, False)


def test_a_flag_a_file_of_flags_and_a_variable_each_count(project):
    project.write(
        {"second/n.h": "#include <m.h>", "a/m.h": "#define N 5", "b/m.h": "#define N 6", "flags": "-Ia"}
    )
    assert [project.build(CPATH="a"), project.build(CPATH="b")] == [(5, False), (6, False)]
    assert [project.build("@flags"), project.build("@flags")] == [(5, False), (5, True)]
    project.write({"flags": "-Ib"})
    assert project.build("@flags") == (6, False)


def test_any_damaged_entry_is_made_again(project):
    contents = {path: path.read_bytes() for path in project.entries()}
    program = [
        path
        for path in contents
        if (project.cache.get(path.name) or b"") == (project.folder / "app").read_bytes()
    ]
    for damage in (contents[program[0]][:-9], max(contents.values(), key=len)):
        program[0].write_bytes(damage)
        assert project.build() == (1, False)
    for path in contents:
        path.write_bytes(b"")
    assert [project.build(), project.build()] == [(1, False), (1, True)]


def test_a_cache_that_cannot_be_written_only_costs_time(project):
    (project.folder / "file").touch()
    assert project.build(cache=Cache(project.folder / "file/cache")) == (1, False)


def test_a_shared_cache_is_read_and_never_written(project):
    fork, before = Cache(project.folder / "own", shared=project.cache.folder), project.entries()
    assert project.build(cache=fork) == (1, True)
    project.write({"second/n.h": "#define N 2"})
    assert (project.build(cache=fork), project.entries()) == ((2, False), before)


def test_jobs_that_fill_one_entry_at_once_leave_it_whole(tmp_path):
    cache, contents = Cache(tmp_path), [bytes([number]) * 3_000_000 for number in range(8)]

    def fill(content):
        cache.put("key", content)
        return cache.get("key")

    with ThreadPoolExecutor(8) as pool:
        assert all(found in contents for found in pool.map(fill, contents))


def test_what_was_used_longest_ago_goes_first_and_a_toolkit_in_use_stays(tmp_path):
    cache = Cache(tmp_path)
    for age, key in enumerate(["new", "old", "used"]):
        cache.put(key, os.urandom(100_000))
        os.utime(next(tmp_path.glob(f"entries/*/{key}")), (1000 - age, 1000 - age))
    cache.get("used")
    trim([tmp_path], 250_000)
    assert [key for key in ("new", "old", "used") if cache.get(key)] == ["new", "used"]
    with installed(cache, "toolkit", lambda it: (it.mkdir(), (it / "nvcc").write_text("x"))) as folder:
        os.utime(folder / READY, (1, 1))
        trim([tmp_path], 0)
        assert (folder / "nvcc").exists()
    trim([tmp_path], 0)
    assert not folder.exists()


def test_a_bad_size_is_refused():
    with pytest.raises(ConfigError, match="BOUNDWATCH_CACHE_SIZE: 'lots' is no size"):
        open_cache({"BOUNDWATCH_CACHE_SIZE": "lots"})


def test_a_build_gets_the_same_empty_folder_each_time_unless_it_is_held(tmp_path):
    (tmp_path / "job-0/left").mkdir(parents=True)
    with first_free_folder(tmp_path, "job-") as first, first_free_folder(tmp_path, "job-") as second:
        assert (first.name, second.name, list(first.iterdir())) == ("job-0", "job-1", [])
        with pytest.raises(BlockingIOError):
            fcntl.flock(os.open(first, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
    assert list(tmp_path.iterdir()) == []


def test_a_change_compiles_only_its_files_and_the_launches_of_the_others_are_still_known(
    repo, nvcc, own_cache
):
    files = {
        "k.cu": "__global__ void __launch_bounds__(256) k(int* p) { *p = 1; }\nvoid run(int n) { k<<<1, n>>>(0); }",
        "main.cpp": '#include "n.h"\nvoid run(int);\nint main() { run(N); }',
        "boundwatch.toml": '[[build]]\ncommand = "nvcc -arch=sm_90 -c k.cu && g++ -c main.cpp && g++ -r *.o -o app"',
    }
    base = repo.commit(files | {"n.h": "#define N 256"})
    assert check(repo.path, "--clean", env=own_cache)["status"] == "pass"
    repo.commit({"n.h": "#define N 512"})
    changed = check(repo.path, "--base", base, env=own_cache)
    again = check(repo.path, env=own_cache)
    counts = [(it["builds"][0]["compiled_files"], it["builds"][0]["cached_files"]) for it in (changed, again)]
    assert (counts, rules(changed)) == ([(1, 1), (0, 2)], ["launch-bound"])
    for key in ("findings", "kernels", "coverage"):
        assert changed[key] == again[key]


def test_launches_are_sought_again_for_any_change_but_that_of_the_commits_id(repo, tmp_path):
    searches = []

    def build(number):
        sha = repo.commit()
        repo.write({"v.c": f'const char* version() {{ return "v1-{sha[:8]}"; }}\nint block = {number};'})
        subprocess.run(["gcc", "-shared", "-fPIC", "v.c", "-o", "v.so"], cwd=repo.path, check=True)
        report = Report(build="default")

        def find():
            searches.append(number)
            report.sites_read_as = [str(number)]
            return []

        with_kept_sites(
            report, repo.path, [repo.path / "v.so"], Dumps(tmp_path, Cache(tmp_path / "cache")), (), find
        )
        return report.sites_read_as

    assert ([build(256), build(256), build(512)], searches) == ([["256"], ["256"], ["512"]], [256, 512])


def test_a_link_that_leads_to_another_header_counts(project):
    project.write({"second/n.h": "#include <m.h>", "a/m.h": "#define N 5", "b/m.h": "#define N 6"})
    link = project.folder / "a-link-with-a-long-name"  # gcc opens a system header by its shortest path
    for folder, status in (("a", 5), ("b", 6)):
        link.unlink(missing_ok=True)
        link.symlink_to(folder)
        assert project.build(f"-isystem {link}") == (status, False)


def test_launches_are_sought_again_when_a_default_changes_that_no_binary_shows(repo, nvcc):
    config = '[[build]]\ncommand = "nvcc -arch=sm_90 -c a.cu && g++ -c h.cpp"\ndevices = ["h100"]'
    launcher = "__global__ void k(float* p) { *p = 1; }\nvoid go(float* p, int n) { k<<<1, n>>>(p); }"
    caller = '#include "s.h"\nvoid go(float*, int);\nvoid Solver::run(float* p) { go(p, threads); }'
    repo.write({"boundwatch.toml": config, "a.cu": launcher, "h.cpp": caller})
    statuses = []
    for threads in (256, 2048):
        repo.write({"s.h": f"struct Solver {{ const int threads = {threads}; void run(float*); }};"})
        statuses.append(check(repo.path)["status"])
    assert statuses == ["pass", "fail"]
