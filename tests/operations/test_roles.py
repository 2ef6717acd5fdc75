"""The site as separate processes, and the rotation of its encryption key."""

import os
import re
import subprocess
import sys

import httpx

from tests.operations.driving import query, refusal, shell, site_in, succeed
from tests.support.services import free_port, is_listening, wait_for

STORE = "Project.objects.create(slug='p', credentials='reader:open-sesame')"
READ = "print(Project.objects.get().credentials)"
STORED = "SELECT credentials FROM dashboard_project"


def test_web_processes_migrate_together_and_any_answers_for_the_requests_of_all(tmp_path, postgres_url):
    one, other = (site_in(tmp_path / name, BOUNDWATCH_DATABASE_URL=postgres_url) for name in ("one", "other"))
    with (
        one.running("web", "--port", one.port, output=tmp_path / "one.log") as first,
        other.running("web", "--port", other.port, "--processes=2", output=tmp_path / "other.log") as second,
    ):
        token = succeed(one, "token", "create", "--scope=metrics", "--name=prometheus").stdout.strip()
        wait_for(lambda: is_listening(one.port) and is_listening(other.port))
        for site in (one, other, other):
            assert site.get("/api/v1/projects").status_code == 200

        def counted():
            text = httpx.get(
                f"{one.url}/metrics", headers={"Authorization": f"Bearer {token}"}, trust_env=False
            ).text
            return re.findall(
                r'request_seconds_count\{method="GET",route="/api/v1/projects",.*\} (\d+)', text
            )

        wait_for(lambda: counted() == ["3"], 60)
        assert (first.poll(), second.poll()) == (None, None)


def test_any_wsgi_server_can_serve_it(tmp_path):
    site, port = site_in(tmp_path), free_port()
    succeed(site, "token", "list")  # which migrates it
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        f"--bind=127.0.0.1:{port}",
        "--preload",
        "dashboard.site.wsgi",
    ]
    with subprocess.Popen(command, env=os.environ | site.env | {"HOME": str(tmp_path)}) as server:
        try:
            wait_for(lambda: is_listening(port) or server.poll() is not None)
            assert (
                httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False, timeout=60).json()["status"]
                == "ok"
            )
        finally:
            server.terminate()


def test_a_key_in_the_home_folder_is_replaced_even_after_a_rotation_was_cut_short(tmp_path):
    site = site_in(tmp_path)
    succeed(site, "token", "list")
    shell(site, STORE)
    key = site.home / "encryption-key"
    before = key.read_text(), query(site, STORED)
    assert succeed(site, "rotate-key").stdout == "The new key encrypts 1 secret.\n"
    assert key.read_text() != before[0] and query(site, STORED) != before[1]

    key.rename(site.home / "old-encryption-key")
    assert shell(site, READ) == "reader:open-sesame"
    succeed(site, "rotate-key")
    assert (shell(site, READ), (site.home / "old-encryption-key").exists()) == ("reader:open-sesame", False)


def test_a_key_in_the_environment_is_rotated_only_with_the_old_one(tmp_path, postgres_url):
    site = site_in(tmp_path, BOUNDWATCH_DATABASE_URL=postgres_url, BOUNDWATCH_ENCRYPTION_KEY="the first key")
    succeed(site, "token", "list")
    shell(site, STORE)
    site.env["BOUNDWATCH_ENCRYPTION_KEY"] = "the second key"
    assert "BOUNDWATCH_OLD_ENCRYPTION_KEY to the old one" in refusal(site, "rotate-key")
    assert "Neither key opens 1 secret" in refusal(
        site, "rotate-key", BOUNDWATCH_OLD_ENCRYPTION_KEY="a wrong key"
    )
    succeed(site, "rotate-key", BOUNDWATCH_OLD_ENCRYPTION_KEY="the first key")
    assert shell(site, READ) == "reader:open-sesame"
