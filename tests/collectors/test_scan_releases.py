import json
import zipfile

from collectors.builds.log import BuildLog
from collectors.commands.progress import Progress
from tests.support import tools
from tests.support.command import boundwatch

SOURCE = """template <int N> __global__ void __launch_bounds__(128) NAME(int* p) { *p = N; }
template __global__ void NAME<1>(int*);
template __global__ void NAME<2>(int*);
"""
CONFIG = '[[launch]]\nkernel = "*"\nblock = 256\n'
CONFIG += '[[waiver]]\nkernel = "known*"\nrule = "launch-bound"\nreason = "Unused"'


def test_a_publisher_declares_waives_and_compares_two_releases(tmp_path, nvcc):
    for version, names in (("1", ["old", "known"]), ("2", ["old", "known", "added"])):
        source = "".join(SOURCE.replace("NAME", name) for name in names)
        cubin = tools.compiled(tmp_path, source, "k.cubin", nvcc, "-arch=sm_90", "-cubin")
        with zipfile.ZipFile(tmp_path / f"p-{version}.whl", "w") as wheel:
            wheel.write(cubin, "p/k.cubin")
    (tmp_path / "p.toml").write_text(CONFIG)
    arguments = ("scan", "p-2.whl", "--config", "p.toml", "--base", "p-1.whl", "--device", "h100")
    result = json.loads(boundwatch(*arguments, "--json", cwd=tmp_path).stdout)
    names = [sorted(it["kernel"] for it in result[key]) for key in ("findings", "inherited", "waived")]
    assert names == [["added<1>", "added<2>"], ["old<1>", "old<2>"], ["known<1>", "known<2>"]]
    assert [boundwatch(*arguments, *more, cwd=tmp_path).stdout.count("FAIL") for more in ([], ["--all"])] == [
        1,
        2,
    ]


def test_a_terminal_gets_every_tick_and_a_log_a_line_now_and_then(capfd, monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    log = BuildLog()
    log.phase, log.files_done = "Compiling", lambda: (2, 10)
    for is_terminal in (False, True):
        progress = Progress(is_terminal)
        progress.follow(log)
        for now in (1, 2, 65, 66):
            progress.tick(now)
    logged, _, shown = capfd.readouterr().err.partition("\n")
    assert logged == "  Compiling: 12 files done, 10 from the cache, 1:05"
    assert (shown.count("\r"), shown.count("\n")) == (4, 0)
