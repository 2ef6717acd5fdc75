import secrets
from pathlib import Path

import pytest

from collectors.config.parse import parse_config
from collectors.errors import ConfigError
from tests.support.services import wait_for
from tests.support.tools import DATA, program, run
from workers.gpus import amd_devices, hold_gpu, nvidia_devices
from workers.limits import Limits


@pytest.fixture
def broken(tmp_path, monkeypatch):
    """Gives the node two stand-in GPUs, which fail while this file exists."""
    (folder := tmp_path / "driver").mkdir()
    source, serial = Path(__file__).with_name("stand_in_cuda.c"), secrets.token_hex(8)
    macros = [f'-DBROKEN="{folder}/broken"', f'-DSERIAL="{serial}"']
    run(program("gcc", "Debian's gcc"), "-shared", "-fPIC", *macros, source, "-o", folder / "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return folder / "broken"


def test_two_workers_never_share_a_gpu(broken):
    with hold_gpu(0) as first, hold_gpu(None) as second, hold_gpu(None) as third:
        assert (first.gpu.name, second.gpu.name, third.gpu) == ("Stand-in 0", "Stand-in 1", None)
        with pytest.raises(ConfigError, match="GPU 1: another worker holds it"), hold_gpu(1):
            pass
    with pytest.raises(ConfigError, match="GPU 2: this node has no such GPU"), hold_gpu(2):
        pass


def test_a_gpus_number_counts_among_those_that_the_operator_left_visible(broken, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with hold_gpu(0) as slot:
        assert slot.gpu.name == "Stand-in 1"


def test_a_gpu_that_fails_in_a_job_is_the_nodes_fault_until_it_is_back(dashboard, start, broken, bubblewrap):
    script = f"echo sees $CUDA_VISIBLE_DEVICES; until [ -e {broken.parent}/go ]; do sleep 0.1; done; exit 1"
    job = dashboard.add(script)
    start("--gpu", 1)
    wait_for(lambda: "sees GPU-01" in job.log_tail, 30)
    assert [gpu.name for gpu in dashboard.hellos[0].gpus] == ["Stand-in 1"]
    broken.touch()
    (broken.parent / "go").touch()
    wait_for(lambda: job.releases, 30)
    assert (job.releases, job.upload) == (["the GPU stopped answering."], None)

    job.state = "queued"
    wait_for(lambda: dashboard.hellos[-1].trouble == "the GPU stopped answering", 30)
    assert job.attempts == 1
    broken.unlink()
    assert "exit status 1" in wait_for(lambda: job.upload, 30).report.error
    assert dashboard.hellos[-1].trouble == ""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_sandbox_gets_the_device_of_its_own_nvidia_gpu_only(tmp_path):
    write(
        tmp_path,
        {f"dev/{name}": "" for name in ("nvidia0", "nvidia1", "nvidia10", "nvidiactl", "nvidia-uvm")},
    )
    write(
        tmp_path,
        {f"gpus/{n}/information": f"GPU UUID: \t GPU-{n}\nDevice Minor: \t {1 - n}\n" for n in (0, 1)},
    )
    devices = nvidia_devices("GPU-0", tmp_path / "gpus", tmp_path / "dev")
    assert [device.name for device in devices] == ["nvidia1", "nvidiactl", "nvidia-uvm"]


def test_amd_gpus_are_those_nodes_with_simds_and_a_device(tmp_path):
    nodes = {0: (0, 0, 0), 2: (440, 128, 255), 3: (440, 129, 1), 10: (440, 130, 0)}
    text = "simd_count {}\ndrm_render_minor {}\nunique_id {}\n"
    write(tmp_path, {f"nodes/{n}/properties": text.format(*values) for n, values in nodes.items()})
    write(tmp_path, {"dri/renderD128": "", "dri/renderD130": ""})
    found = [(name, device.name) for name, device in amd_devices(tmp_path / "nodes", tmp_path)]
    assert found == [("GPU-00000000000000ff", "renderD128"), (None, "renderD130")]


@pytest.mark.gpu
def test_probe_and_trace_work_inside_the_sandbox_and_its_limits(dashboard, do, repo):
    repo.commit_case("regs-double", "bad")
    job = dashboard.add("", is_trusted=False)
    job.claim.config = (DATA / "cases/regs-double/bad/boundwatch.toml").read_text()
    job.claim.build = parse_config(job.claim.config).builds[0].name
    with hold_gpu(0) as slot:
        report = do(job, slot=slot, limits=Limits(memory_bytes=2 << 30, processes=256)).upload.report
    assert (report.error, report.gpu.uuid) == (None, slot.gpu.uuid)
    assert "refused" in {outcome.result for outcome in report.outcomes}
    assert any(launch.error for launch in report.trace.launches) and not report.trace.faults


@pytest.mark.gpu
def test_a_worker_without_a_gpu_shows_its_builds_none(dashboard, do):
    assert do(dashboard.add("ls /dev | grep -c nvidia")).upload.log.endswith("\n0\n")
