import pytest

from tests.operations.driving import query, shell, site_in
from tests.support.command import boundwatch
from tests.support.services import Inbox, free_port
from tests.support.team import Team


def doctor(env, *arguments):
    """The failures by part, and all that it printed."""
    result = boundwatch("doctor", *arguments, env={"BOUNDWATCH_GPU": "none", **env})
    failures = {}
    for _, part, text in (it.split(None, 2) for it in result.stdout.splitlines() if it.startswith("fail")):
        failures[part] = f"{failures.get(part, '')}{text}\n"
    assert (result.returncode, result.stderr) == (2 if failures else 0, "")
    return failures, result.stdout


def test_it_passes_a_sound_site_and_its_node_and_leaves_no_trace(tmp_path, nvcc, backing, postgres_url):
    with Inbox() as inbox:
        shared = {"BOUNDWATCH_BROKER_URL": backing[1].url, "BOUNDWATCH_WORKER_TOKEN": "shared"}
        site = site_in(
            tmp_path, BOUNDWATCH_DATABASE_URL=postgres_url, BOUNDWATCH_EMAIL_URL=inbox.url, **shared
        )
        assert "lacks the migrations" in doctor(site.env)[0]["database"]
        assert not site.home.exists()
        node = {"BOUNDWATCH_HOME": str(tmp_path / "node"), "BOUNDWATCH_URL": site.url, **shared}
        with site.serving("--no-worker"):
            (failures, of_site), (node_failures, of_node) = doctor(site.env), doctor(node)
            assert (
                "refuses this worker's token"
                in doctor(node | {"BOUNDWATCH_WORKER_TOKEN": "old"})[0]["dashboard"]
            )
    assert (failures, node_failures) == ({}, {})
    assert all(text in of_site for text in ("PostgreSQL", "Redis answers", f"{inbox.port} answers", "nvcc"))
    assert "takes this node's token and version" in of_node
    assert (query(site, "SELECT * FROM dashboard_worker"), (tmp_path / "node").exists(), inbox.messages) == (
        [],
        False,
        [],
    )


def test_it_names_each_fault_of_a_site_with_what_to_do(tmp_path, repo):
    site = site_in(tmp_path)
    Team(repo).commit()
    site.track(repo.path)
    shell(
        site,
        "project = Project.objects.get(); project.fetch_error = 'It is gone.'; project.save()\n"
        "Forge.objects.create(project=project, kind='gitlab', token='x', webhook_secret='y', error='HTTP 401')\n"
        "project.mail.create(note='It is full.'); Mail.objects.update(created_at='2020-01-01T00:00Z')\n"
        "Job.objects.update(queue='hopper')",
    )
    (site.home / "encryption-key").unlink()
    closed = f"user:hunter2@127.0.0.1:{free_port()}"
    failures, output = doctor(
        site.env | {"BOUNDWATCH_BROKER_URL": f"redis://{closed}", "BOUNDWATCH_EMAIL_URL": f"smtp://{closed}"}
    )
    expected = {
        "secrets": "forge token (1), forge webhook secret (1). Put the old BOUNDWATCH_ENCRYPTION_KEY back",
        "fetch": "project: It is gone. Mend its URL",
        "forges": "HTTP 401. If its token is at fault, `boundwatch connect project`",
        "queues": "Start one with `--queue hopper`",
        "outbox": "It is full. Look at BOUNDWATCH_EMAIL_URL",
        "smtp": "mend BOUNDWATCH_EMAIL_URL",
        "broker": "mend BOUNDWATCH_BROKER_URL",
    }
    assert {part: expected[part] in text for part, text in failures.items()} == dict.fromkeys(expected, True)
    assert "hunter2" not in output
    assert not (site.home / "encryption-key").exists()


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (
            {
                "BOUNDWATCH_DATABASE_URL": "mysql://hunter2",
                "BOUNDWATCH_KEEP_LOGS_DAYS": "x",
                "BOUNDWATCH_MAX_DISK": "much",
            },
            {
                "settings": [
                    "DATABASE_URL must",
                    "KEEP_LOGS_DAYS must",
                    "BOUNDWATCH_MAX_DISK: 'much' is no size",
                ]
            },
        ),
        (
            {"BOUNDWATCH_DATABASE_URL": "postgres://me:hunter2@127.0.0.1:PORT/site"},
            {"database": ["Start it, or mend BOUNDWATCH_DATABASE_URL"]},
        ),
        (
            {
                "BOUNDWATCH_URL": "http://127.0.0.1:PORT",
                "BOUNDWATCH_WORKER_TOKEN": "hunter2",
                "BOUNDWATCH_MIN_FREE": "9000T",
                "BOUNDWATCH_REQUIRE_SANDBOX": "1",
                "PATH": "/nowhere",
            },
            {
                "dashboard": ["Start it"],
                "disk": ["Make room"],
                "git": ["Install git"],
                "sandbox": ["Install bubblewrap"],
            },
        ),
    ],
)
def test_one_fault_hides_no_other(tmp_path, env, expected):
    port = str(free_port())
    failures, output = doctor(
        site_in(tmp_path).env | {name: it.replace("PORT", port) for name, it in env.items()}
    )
    assert all(text in failures[part] for part, texts in expected.items() for text in texts), output
    assert "hunter2" not in output
