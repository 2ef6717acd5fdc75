import contextlib
import io
import itertools
import json
import stat
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest
import zstandard

from dashboard.operations.backup.archive import MANIFEST, reading, writing
from tests.operations.driving import Node, crawl, query, refusal, shell, site_in, succeed
from tests.support.forges import TOKEN
from tests.support.repository import Repository
from tests.support.services import wait_for
from tests.support.team import BAD, BROKEN, GOOD, Team
from workers.protocol import Upload, encode_upload

API = (
    "",
    "/commits",
    "/alerts",
    "/pulls",
    "/pulls/1",
    "/kernels",
    "/trends",
    "/settings",
    "/forge",
    "/members",
)
PLACE = {"BOUNDWATCH_URL": "http://boundwatch.example.invalid", "BOUNDWATCH_LEASE_SECONDS": "2"}


def contents(backup):
    with zstandard.open(backup) as plain, tarfile.open(fileobj=io.BytesIO(plain.read())) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Organisation:
    """`quiet` has a bit of everything, and then rests. `busy` is measured again and again."""

    def __init__(self, folder, site, forge):
        self.teams = {name: Team(Repository(folder / name)) for name in ("quiet", "busy")}
        self.teams["quiet"].forge = forge
        for name, team in self.teams.items():
            self.shas = [team.commit(it) for it in (GOOD, BAD, BROKEN, GOOD, GOOD + 1, BAD)]
            site.track(folder / name, "--public", "--poll=0", "--notify=dev@example.invalid")
        self.teams["quiet"].push(1, {"k": BAD, "new": BAD})
        connect = ("connect", "quiet", "--kind=gitlab", f"--url={forge.url}", "--repository=team/kernels")
        succeed(site, *connect, BOUNDWATCH_FORGE_TOKEN=TOKEN)
        secret = shell(
            site,
            "from django.contrib.auth.models import User\nfrom dashboard.accounts.tokens import create_token\n"
            "print(create_token('test', 'admin', User.objects.create(username='root', is_superuser=True))[1])",
        )
        self.headers = {"Authorization": f"Bearer {secret}"}
        self.worker_token = (site.home / "worker-token").read_text()

    def work(self, node):
        if claim := node.claim():
            upload = Upload(self.teams[claim["project"]].report(claim["sha"]), f"The log of {claim['sha']}")
            node.call(claim, "report", encode_upload(upload))
        return claim

    def finish(self, site):
        node = Node(site, self.worker_token)
        unfinished = (
            "SELECT 1 FROM dashboard_job WHERE state IN ('queued', 'running') UNION SELECT 1 FROM dashboard_project "
            "WHERE fetch_due_at IS NOT NULL UNION SELECT 1 FROM dashboard_forgewrite WHERE state = 'queued'"
        )
        wait_for(lambda: not self.work(node) and not query(site, unfinished), 60)

    @contextlib.contextmanager
    def load(self, site):
        stop, node = threading.Event(), Node(site, self.worker_token)

        def rerun_and_work():
            with httpx.Client(base_url=site.url, headers=self.headers, trust_env=False) as client:
                for sha in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(self.shas)):
                    client.post(f"/api/v1/projects/busy/commits/{sha}/rerun").raise_for_status()
                    self.work(node)

        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(rerun_and_work)
            try:
                yield
                runs = query(site, "SELECT count(*) FROM dashboard_run")
                wait_for(lambda: running.done() or query(site, "SELECT count(*) FROM dashboard_run") > runs)
            finally:
                stop.set()
            running.result()

    def answers(self, site):
        with httpx.Client(
            base_url=f"{site.url}/api/v1/projects/", headers=self.headers, trust_env=False
        ) as client:
            paths = [
                *(f"quiet{it}" for it in API),
                "busy/commits",
                "busy/alerts",
                *(f"busy/commits/{it}" for it in self.shas),
            ]
            found = {path: client.get(path).raise_for_status().json() for path in paths}
        return found | crawl(site, "/p/quiet/", headers=self.headers)


def test_a_backup_taken_under_load_restores_to_the_same_pages_and_answers(tmp_path, lab, postgres_url):
    """From SQLite to PostgreSQL, under a new encryption key, and back."""
    new_key = {"BOUNDWATCH_ENCRYPTION_KEY": "a key from the environment"}
    sites = [
        site_in(tmp_path / "first", **PLACE),
        site_in(tmp_path / "second", BOUNDWATCH_DATABASE_URL=postgres_url, **new_key, **PLACE),
        site_in(tmp_path / "third", **new_key, **PLACE),
    ]
    organisation, backup, seen = Organisation(tmp_path, sites[0], lab), tmp_path / "backup", []
    count = "SELECT count(*) FROM dashboard_run"
    for site, successor in itertools.zip_longest(sites, sites[1:]):
        with site.serving("--no-worker"):
            organisation.finish(site)
            seen.append(organisation.answers(site))
            if not successor:
                break
            before = query(site, count)
            with organisation.load(site):
                succeed(site, "backup", backup)
        succeed(successor, "restore", backup)
        assert before < query(successor, count) < query(site, count)
        assert query(successor, count) == query(
            successor, "SELECT count(*) FROM dashboard_job WHERE state = 'done'"
        )
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600
        assert not any(
            it.encode() in b"".join(contents(backup).values()) for it in (TOKEN, *new_key.values())
        )

    assert len(seen[0]) > 40
    for path, answer in seen[0].items():
        assert seen[1][path] == answer, path
        assert seen[2][path] == answer, path
    first_runs = "SELECT id, created_at FROM dashboard_run ORDER BY id LIMIT 12"
    assert query(sites[2], first_runs) == query(sites[0], first_runs)
    assert shell(sites[2], "print(Forge.objects.get().token)") == TOKEN


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A site with a secret, a commit that a force push orphaned, and a newest mail that was deleted."""
    folder = tmp_path_factory.mktemp("small")
    site, team = site_in(folder), Team(Repository(folder / "project"))
    first, site.orphan = team.commit(), team.commit()
    site.track(team.repo.path, "--public")
    team.repo.git("reset", "--hard", first)
    site.track(team.repo.path)
    shell(
        site,
        "project = Project.objects.get(); project.credentials = 'me:hunter2'\n"
        "project.config = '# \\0'; project.save()\n"
        "project.mail.create(pk=41, subject='Gone').delete()",
    )
    site.backup = folder / "backup"
    succeed(site, "backup", site.backup)
    return site


def test_no_id_is_given_out_twice_and_a_mirror_keeps_what_its_origin_forgot(tmp_path, small, postgres_url):
    site = site_in(tmp_path, BOUNDWATCH_DATABASE_URL=postgres_url)
    assert succeed(site, "restore", small.backup).stderr == ""
    code = f"it = Project.objects.get(); print(it.mail.create().pk, it.credentials, it.resolve('{small.orphan}'))"
    assert shell(site, code) == f"42 me:hunter2 {small.orphan}"
    assert {stat.S_IMODE(path.stat().st_mode) for path in site.home.glob("*-key")} == {0o600}


def rewritten(backup, path, change):
    with reading(backup) as old, writing(path) as new:
        for name, content in ((member.name, file.read()) for member, file in old.members()):
            if name != "sha256":
                new.add(name, change(name, content))


def with_manifest(**changes):
    def change(name, content):
        return json.dumps(json.loads(content) | changes).encode() if name == MANIFEST else content

    return lambda backup, path: rewritten(backup, path, change)


def with_a_flipped_bit(backup, path):
    plain = bytearray(zstandard.ZstdDecompressor().decompressobj().decompress(backup.read_bytes()))
    plain[plain.index(b"A change")] ^= 1
    path.write_bytes(zstandard.compress(plain))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda backup, path: None, "No such file"),
        (lambda backup, path: path.write_text("SQLite format 3"), "is not a Boundwatch backup"),
        (lambda backup, path: path.write_bytes(backup.read_bytes()[:-200]), "damaged"),
        (with_a_flipped_bit, "checksum does not match"),
        (with_manifest(format=2), "from a later release"),
        (with_manifest(migrations=[["dashboard", "9999_later"]]), "from a later release"),
        (with_manifest(tables=[]), "is not as this release's migrations make it"),
        (with_manifest(keys={}), "Set BOUNDWATCH_ENCRYPTION_KEY to the old site's"),
    ],
)
def test_a_file_that_cannot_be_restored_is_refused_and_nothing_is_made(tmp_path, small, make, cause):
    site = site_in(tmp_path)
    make(small.backup, tmp_path / "odd")
    assert cause in refusal(site, "restore", tmp_path / "odd")
    assert files(site.home) == {}


def test_a_target_that_is_not_empty_is_refused_and_left_as_it_was(small):
    before = files(small.home)
    assert "is not empty" in refusal(small, "restore", small.backup)
    assert files(small.home) == before


def test_a_restore_that_fails_half_way_can_be_run_again(tmp_path, small):
    site = site_in(tmp_path)
    rewritten(
        small.backup,
        tmp_path / "odd",
        lambda name, it: msgspec.msgpack.encode([]) if "_blob/" in name else it,
    )
    assert "FOREIGN KEY" in refusal(site, "restore", tmp_path / "odd")
    assert query(site, "SELECT count(*) FROM dashboard_project") == [(0,)]
    assert not [*site.home.glob("*-key"), *site.home.glob("mirrors/projects/*")]
    succeed(site, "restore", small.backup)
    assert query(site, "SELECT count(*) FROM dashboard_commit") == [(2,)]


def test_keys_and_mirrors_can_be_left_out(tmp_path, small):
    made = succeed(small, "backup", tmp_path / "lean", "--no-keys", "--no-mirrors")
    assert "Keep it: a restore needs it" in made.stderr
    assert (small.home / "encryption-key").read_bytes() not in b"".join(contents(tmp_path / "lean").values())
    site = site_in(tmp_path)
    assert "`serve` will fetch it" in succeed(site, "restore", tmp_path / "lean", "--without-secrets").stderr
    with site.serving("--no-worker"):
        wait_for(
            lambda: query(site, "SELECT fetch_due_at, fetch_error FROM dashboard_project") == [(None, "")], 30
        )
    assert list(site.home.glob("mirrors/projects/project/refs/heads/main"))


def test_a_backup_replaces_no_other_file_and_makes_no_site(tmp_path, small):
    key = small.home / "encryption-key"
    before = key.read_text()
    assert "exists, and is not a backup" in refusal(small, "backup", key)
    assert key.read_text() == before
    assert "There is no site" in refusal(site_in(tmp_path), "backup", tmp_path / "backup")
    assert files(tmp_path) == {}
