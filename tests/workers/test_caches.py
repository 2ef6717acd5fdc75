import pytest

from collectors.errors import ConfigError
from tests.support.channel import serving_channel
from workers.container import parse_container

FILES = {"a.c": "int a;", "b.c": "int b;"}
COMPILE = "gcc -c a.c && gcc -c b.c"


def files_of(job):
    return job.upload.log.strip().splitlines()[-1].removesuffix(" taken from the cache.")


def test_a_fork_reads_its_projects_cache_and_a_clean_rebuild_does_not(dashboard, do):
    assert files_of(do(dashboard.add(COMPILE, FILES))) == "2 files compiled, and 0"
    fork = do(dashboard.add(f"touch /tmp/boundwatch-cache/x; {COMPILE}", {"b.c": "int c;"}, is_trusted=False))
    assert ("Read-only file system" in fork.upload.log, files_of(fork)) == (True, "1 file compiled, and 1")
    assert files_of(do(dashboard.add(COMPILE))) == "1 file compiled, and 1"
    assert files_of(do(dashboard.add(COMPILE, is_clean=True))) == "2 files compiled, and 0"
    assert files_of(do(dashboard.add(COMPILE, project_id=2))) == "2 files compiled, and 0"


def test_only_the_setup_has_the_network_and_a_fork_uses_the_cached_one(dashboard, do, tmp_path, monkeypatch):
    with serving_channel(tmp_path / "channel") as channel:
        monkeypatch.setenv("BOUNDWATCH_CONDA_CHANNEL", channel.url)
        channel.add("tool", {"bin/tool": "#!/bin/sh\necho routes: $(tail -n +2 /proc/net/route | wc -l)"})
        jobs = [
            do(dashboard.add("tool", config='setup.conda = ["tool"]', is_trusted=it)) for it in (True, False)
        ]
    assert (["routes: 0" in job.upload.log for job in jobs], len(channel.downloads)) == ([True, True], 1)


def test_a_setup_that_reads_a_forks_file_gets_no_network(dashboard, do):
    job = do(dashboard.add("true", {"get.sh": ""}, 'setup = "sh get.sh"', is_trusted=False))
    assert "reads files of the fork" in job.upload.log and "may not download" in job.upload.report.error


def test_a_build_can_name_only_an_image_that_the_operator_lists():
    container = parse_container("run {workspace} {network} {image}", images=["new=cuda:13", "old=cuda:11"])
    assert [container.image(name) for name in (None, "old")] == ["cuda:13", "cuda:11"]
    with pytest.raises(ConfigError, match='no image "cuda:11"'):
        container.image("cuda:11")
    with pytest.raises(ConfigError, match="go together"):
        parse_container("run {workspace} {network}", images=["new=cuda:13"])
