import re
import shlex
import sys

import pytest
import yaml

from tests.deploy.files import DEPLOY, ROOT, attempt, compose_services, image, output, tool
from workers.command import command as worker_command

CHART = DEPLOY / "helm/boundwatch"
REQUIRED = ("--set", "host=boundwatch.example.org,secret=keys,images.registry=registry.example.org")
# tests/workers/test_covered_proc.py runs the script with these.
START = ["/opt/boundwatch/bin/start-worker.sh", "tini", "--"]
START_RIGHTS = {"SYS_ADMIN", "SETUID", "SETGID", "SETPCAP"}


def worker_settings(arguments, env, monkeypatch):
    """What `boundwatch worker` makes of this command line and these variables."""
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    read = {option.envvar for option in worker_command.params}
    others = {"BOUNDWATCH_HOME", "BOUNDWATCH_LOG_FORMAT", "BOUNDWATCH_BROKER_URL"}
    assert {name for name in env if name.startswith("BOUNDWATCH_")} <= read | others
    assert arguments[0].endswith("boundwatch") and arguments[1] == "worker"
    return worker_command.make_context("worker", list(arguments[2:])).params


def test_the_scripts_pass_shellcheck():
    output(tool("shellcheck"), ROOT / ".ci/deploy-tools", *DEPLOY.glob("*/*.sh"))


def test_compose_opens_only_the_proxy_and_keeps_workers_from_the_database(tmp_path, monkeypatch):
    services = compose_services(tmp_path / "compose")
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    for name in ("worker-cuda", "worker-rocm"):
        worker = services[name]
        assert not set(worker["networks"]) & set(services["postgres"]["networks"])
        settings = worker_settings(worker["command"], image(name)[0] | worker["environment"], monkeypatch)
        assert (settings["gpu"], settings["require_sandbox"]) == ("0", True)
        assert settings["token"] == services["site"]["environment"]["BOUNDWATCH_WORKER_TOKEN"]
        assert not set(worker["networks"]) & set(services["site-redis"]["networks"])
    assert [services[role]["deploy"]["replicas"] for role in ("site", "background")] == [2, 2]
    cuda = services["worker-cuda"]
    assert (cuda["entrypoint"], set(cuda["cap_add"]), cuda["user"]) == (START, START_RIGHTS, "0:10001")


def test_compose_needs_its_secrets_and_never_replaces_them(tmp_path):
    compose_services(folder := tmp_path / "compose")
    secrets = (folder / ".env").read_text()
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    assert ".env exists" in attempt(folder / "new-env.sh", "other.example.org", "internal").stderr
    assert (folder / ".env").read_text() == secrets
    (folder / ".env").unlink()
    assert "a plain name" in attempt(folder / "new-env.sh", "https://example.org", "internal").stderr
    assert "run new-env.sh" in attempt(tool("docker-compose"), "config", cwd=folder).stderr


def test_the_unit_is_sound_and_starts_a_sandboxed_worker_on_its_gpu(tmp_path, monkeypatch):
    text = (DEPLOY / "systemd/boundwatch-worker@.service").read_text()
    installed = text.replace("/opt/boundwatch/bin/boundwatch", sys.executable)  # verify looks for the program
    (tmp_path / "boundwatch-worker@.service").write_text(installed)
    result = attempt(tool("systemd-analyze"), "verify", "--man=no", tmp_path / "boundwatch-worker@3.service")
    assert result.returncode == 0 and "boundwatch" not in result.stderr, result.stderr
    output(tool("systemd-sysusers"), "--dry-run", f"--root={tmp_path}", DEPLOY / "systemd/sysusers.conf")

    start = re.search(r"(?m)^ExecStart=(.*)", text)[1].replace("%i", "3")
    env = dict(re.findall(r"(?m)^#?(\w+)=(.*)", (DEPLOY / "systemd/worker.env").read_text()))
    settings = worker_settings(shlex.split(start), env, monkeypatch)
    assert (settings["gpu"], settings["require_sandbox"], settings["memory_bytes"]) == ("3", True, 64 << 30)


def test_the_chart_gives_each_worker_one_gpu_and_none_of_the_sites_keys(tmp_path, monkeypatch):
    pools = {
        "cuda": {"queues": ["hopper", "default"], "env": {"BOUNDWATCH_MAX_LOG": 100_000_000}},
        "amd": {"platform": "rocm", "replicas": 4},
        "plain": {"gpu": False, "sandbox": False},
    }
    (values := tmp_path / "values.yaml").write_text(yaml.dump({"workers": pools}))
    output(tool("helm"), "lint", "--strict", CHART, *REQUIRED, "--values", values)
    documents = yaml.safe_load_all(
        output(tool("helm"), "template", "bw", CHART, *REQUIRED, "--values", values)
    )
    pods = {
        it["metadata"]["name"]: it["spec"]["template"]["spec"]
        for it in documents
        if it["kind"] == "Deployment"
    }
    (background,) = pods.pop("bw-background")["containers"]
    (site,), workers = (
        pods.pop("bw-site")["containers"],
        {name: it["containers"][0] for name, it in pods.items()},
    )
    assert {it["name"]: it["value"] for it in site["env"]} == {
        "BOUNDWATCH_URL": "https://boundwatch.example.org",
        "BOUNDWATCH_HOSTS": "bw-site",
        "BOUNDWATCH_PROXIES": "1",
    }
    assert (site["args"][1], background["args"][1], background["env"]) == ("web", "background", site["env"])
    assert {name: it["resources"]["limits"] for name, it in workers.items()} == {
        "bw-worker-cuda": {"memory": "16Gi", "nvidia.com/gpu": 1},
        "bw-worker-amd": {"memory": "16Gi", "amd.com/gpu": 1},
        "bw-worker-plain": {"memory": "16Gi"},
    }
    assert not any("envFrom" in it for it in workers.values())
    cuda = workers["bw-worker-cuda"]
    rights = {name: set(it["securityContext"]["capabilities"].get("add", [])) for name, it in workers.items()}
    assert rights == {"bw-worker-cuda": START_RIGHTS, "bw-worker-amd": set(), "bw-worker-plain": set()}
    assert (cuda["command"], pods["bw-worker-cuda"]["hostUsers"]) == (START, False)
    settings = worker_settings(
        cuda["args"], {it["name"]: it.get("value", "") for it in cuda["env"]}, monkeypatch
    )
    assert (settings["url"], settings["queues"]) == ("http://bw-site:8000", ("hopper", "default"))
    assert (settings["disk_bytes"], settings["log_bytes"]) == (100 << 30, 100_000_000)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("host=", "Set host"), ("secret=", "Set secret"), ("workers.cuda.platform=metal", "platform")],
)
def test_the_chart_refuses_bad_values(setting, message):
    result = attempt(tool("helm"), "template", CHART, *REQUIRED, "--set", setting)
    assert result.returncode and message in result.stderr
