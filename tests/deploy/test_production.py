"""The Compose file's own commands and settings, on loopback: proxy, site, Redis, PostgreSQL and a node."""

import contextlib
import json
import os
import re
import ssl
import subprocess
import sys

import httpx

from tests.deploy.files import DEPLOY, attempt, compose_services, image, output, tool
from tests.support import services
from tests.support.command import COMMAND
from tests.support.services import free_port, is_listening, wait_for
from workers.protocol import PROTOCOL


@contextlib.contextmanager
def running(command, env, folder):
    with subprocess.Popen(list(map(str, command)), env=os.environ | env, cwd=folder) as process:
        try:
            yield process
        finally:
            process.terminate()


def proxy_config(env, port, site_port, folder):
    caddyfile = DEPLOY / "compose/Caddyfile"
    output(tool("caddy"), "validate", "--config", caddyfile, env=env)
    text = output(tool("caddy"), "adapt", "--config", caddyfile, env=env)
    config = json.loads(text.replace('"site:8000"', f'"127.0.0.1:{site_port}"'))
    (server,) = config["apps"]["http"]["servers"].values()
    server |= {"listen": [f"127.0.0.1:{port}"], "automatic_https": {"disable_redirects": True}}
    (folder / "caddy.json").write_text(json.dumps(config))
    return folder / "caddy.json"


def test_a_node_joins_the_production_site_through_tls_and_measures_a_commit(tmp_path, repo, nvcc):
    compose = compose_services(tmp_path / "compose", host="localhost")
    port, site_port, redis_port = free_port(), free_port(), free_port()
    url = f"https://localhost:{port}"
    site_env, _, health_check = image("site")
    web = [{"0.0.0.0": "127.0.0.1", "8000": site_port}.get(word, word) for word in compose["site"]["command"]]
    health_check = [sys.executable, *(it.replace(":8000", f":{site_port}") for it in health_check[1:])]
    proxy_env = compose["proxy"]["environment"] | {
        "XDG_DATA_HOME": str(tmp_path),
        "XDG_CONFIG_HOME": str(tmp_path),
    }
    authority = tmp_path / "caddy/pki/authorities/local/root.crt"
    redis = compose["redis"]

    with contextlib.ExitStack() as stack:
        site_env |= compose["site"]["environment"]
        site_env |= {
            "BOUNDWATCH_HOME": str(tmp_path / "site"),
            "BOUNDWATCH_URL": url,
            "BOUNDWATCH_DATABASE_URL": stack.enter_context(services.postgres()),
            "BOUNDWATCH_SITE_BROKER_URL": stack.enter_context(services.redis()),
            "BOUNDWATCH_BROKER_URL": site_env["BOUNDWATCH_BROKER_URL"].replace(
                "redis:6379", f"127.0.0.1:{redis_port}"
            ),
        }
        stack.enter_context(
            running([*redis["command"], "--bind", "127.0.0.1", "--port", redis_port], {}, tmp_path)
        )
        wait_for(lambda: is_listening(redis_port))
        ping, *words = redis["healthcheck"]["test"][1:]
        assert output(ping, "-p", redis_port, *words, env=redis["environment"]) == "PONG\n"
        site = stack.enter_context(running([*COMMAND, *web[1:]], site_env, tmp_path))
        other_host = site_env | {"BOUNDWATCH_HOME": str(tmp_path / "background")}
        stack.enter_context(running([*COMMAND, *compose["background"]["command"][1:]], other_host, tmp_path))
        config = proxy_config(proxy_env, port, site_port, tmp_path)
        stack.enter_context(running([tool("caddy"), "run", "--config", config], proxy_env, tmp_path))
        wait_for(lambda: site.poll() is not None or attempt(*health_check).returncode == 0, 60)
        assert site.poll() is None

        repo.commit({"boundwatch.toml": '[[build]]\nsources = ["k.cu"]', "k.cu": "__global__ void k() {}"})
        output(*COMMAND, "track", repo.path, "--public", env=site_env)
        printed = output(*COMMAND, "token", "create", "--scope", "worker", "--name", "node", env=site_env)
        token = re.search(r"\S{32,}", printed)[0]
        node_env = {"BOUNDWATCH_HOME": str(tmp_path / "node"), "SSL_CERT_FILE": str(authority)}
        stack.enter_context(running([*COMMAND, "worker", "--url", url, "--token", token], node_env, tmp_path))

        client = stack.enter_context(
            httpx.Client(verify=ssl.create_default_context(cafile=authority), trust_env=False)
        )

        def status():
            answer = client.get(f"{url}/api/v1/projects/project/commits").raise_for_status()
            return answer.json()["items"][0]["status"]

        wait_for(lambda: status() != "pending", 60)
        assert status() == "pass"
        # The workers of Compose and of the chart call the site by its service's name, without TLS.
        hello = client.post(
            f"http://127.0.0.1:{site_port}/api/v1/worker/hello",
            headers={"Host": "site:8000", "Authorization": f"Bearer {site_env['BOUNDWATCH_WORKER_TOKEN']}"},
            json={"worker": "compose", "queues": ["default"], "protocol": PROTOCOL},
        )
        assert hello.status_code == 204
