"""A populated site, in this process, that answers any kind of visitor and then undoes the request."""

import contextlib
import json
import os
import re
import shutil
import socket
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.core.handlers.base import BaseHandler
from django.db import connection, transaction
from django.test import Client, RequestFactory, override_settings

from collectors.checkouts.mirror import Mirror
from collectors.upload.message import BuildReport, CiUpload, CommitReports
from dashboard.accounts.people import set_role
from dashboard.accounts.tokens import create_token, revoke
from dashboard.base.environment import Smtp
from dashboard.mail.readers import unsubscribe_url
from dashboard.models import Pull, Token
from dashboard.pages.sign_in import sign_in_link
from tests.support.forges import GitLab
from tests.support.populated import LOOPBACK, Populated
from workers.protocol import ATTEMPT_HEADER, Upload, encode_upload, pack

_BOOKKEEPING = re.compile('SET "used_at"|INTO dashboard_metrictotal')

PUBLIC, PRIVATE, MISSING = "open", "skunkworks", "vapourware"
PASSWORD = "correct horse battery"

# The neighbour maintains the public project alone, and the outsider has no role.
BROWSERS = {"outsider", "neighbour", "viewer", "maintainer", "administrator"}
# Each with its scope, its owner and its project. Only the scope holds the administrator's back.
TOKENS = {
    "read token": ("read", "administrator", None),
    "write token": ("write", "administrator", None),
    "admin token": ("admin", "administrator", None),
    "viewer's token": ("write", "viewer", None),
    "narrowed token": ("admin", "administrator", PUBLIC),
    "revoked token": ("admin", "administrator", None),
    "upload token": ("upload", None, PRIVATE),
    "worker token": ("worker", None, None),
    "metrics token": ("metrics", None, None),
}

_CSRF = "x" * 32
_SMTP = Smtp("127.0.0.1", 0, "", "", False, False)  # so that mail can be queued again; nothing sends it


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str
    effects: list  # on the database, the mirrors and the forges
    queries: int


class Rehearsal:
    def __init__(self, folder, forges, has_public):
        self._forges, self._kept = forges, folder / "kept"
        self.private = Populated(folder, forges[1], PRIVATE, is_public=False, number=11)
        self.public = Populated(folder, forges[0], PUBLIC, is_public=True) if has_public else self.private
        self.private.keep_busy()
        self.headers = self._visitors({PUBLIC: self.public.project, PRIVATE: self.private.project})
        self.values = {team.project.slug: self._values(team) for team in {self.public, self.private}}
        self.values[MISSING] = self.values[PRIVATE] | {"slug": MISSING}
        claim = self.private.claim
        report = self.private.report(claim.sha)
        self._reports = {
            "report": encode_upload(Upload(report, "log")),
            "upload": pack(
                CiUpload(CommitReports(claim.sha, claim.config, [BuildReport(report, "log")]), None)
            ),
        }
        self._links = {
            "/sign-in/{token}": sign_in_link(User.objects.get(username="outsider")),
            "/unsubscribe/{token}": unsubscribe_url(self.public.project, "open@example.invalid"),
        }
        self._mirrors = self.public.project.mirror.folder.parent
        shutil.copytree(self._mirrors, self._kept)
        self._slugs = {it.name for it in self._kept.iterdir()}
        self._handler = BaseHandler()
        self._handler.load_middleware()

    def _visitors(self, projects):
        headers, users = {"stranger": {}}, {}
        for name in BROWSERS:
            users[name] = User.objects.create_user(
                name, password=PASSWORD, is_superuser=name == "administrator"
            )
            (client := Client()).force_login(users[name])
            headers[name] = {"Cookie": f"boundwatch_session={client.cookies['boundwatch_session'].value}"}
        for project in projects.values():
            for role in ("viewer", "maintainer"):
                set_role(project, users[role], role)
        set_role(projects[PUBLIC], users["neighbour"], "maintainer")
        for name, (scope, owner, slug) in TOKENS.items():
            _, secret = create_token(name, scope, users.get(owner), projects.get(slug))
            headers[name] = {"Authorization": f"Bearer {secret}"}
        revoke(Token.objects.get(name="revoked token"))
        for own in headers.values():
            own["Cookie"] = f"boundwatch_csrf={_CSRF}; {own.get('Cookie', '')}"
            own |= {"X-CSRFToken": _CSRF, ATTEMPT_HEADER: self.private.claim.attempt}
        return headers

    def _values(self, team):
        queued = team.pull(team.number)
        queued.pk, queued.queue_ref, queued.head = None, "queue", team.project.commits.get(sha=team.sha)
        Pull.objects.bulk_create([queued])
        return team.parameters() | {
            "head": team.pull(team.number).head.sha,
            "forge": team.forge.url,
            "source": str(self.public.repo.path),
            "username": "outsider",
            "token_id": Token.objects.get(name="viewer's token").pk,
            "job_id": self.private.claim.job,
        }

    def request(self, visitor, method, route, body, values, **headers):
        """`body` is fields, or the name of a report. `values` fill the braces in it and in the route."""
        path = route.format(**{"token": self._links.get(route, "").rpartition("/")[2], **values})
        if isinstance(body, str):
            data, kind = self._reports[body], "application/zstd"
        else:
            fields = {name: it.format(**values) if isinstance(it, str) else it for name, it in body.items()}
            if route.startswith("/api/"):
                data, kind = json.dumps(fields), "application/json"
            else:
                data, kind = urlencode(fields, errors="surrogatepass"), "application/x-www-form-urlencoded"
        return RequestFactory().generic(method, path, data, kind, headers=self.headers[visitor] | headers)

    def answer(self, request):
        """Through all the middleware, with the check against forged posts."""
        effects, queries, calls = [], [], self._calls()

        def watch(execute, sql, *rest):
            result = execute(sql, *rest)
            queries.append(sql)
            if sql.startswith("ROLLBACK"):  # the view has taken back its own
                effects.clear()
            elif "SET lease_until" in sql and rest[-1]["cursor"].rowcount == 0:
                pass  # that is how a heartbeat finds that it does not hold the job
            elif sql.startswith(("INSERT", "UPDATE", "DELETE")) and not _BOOKKEEPING.search(sql):
                effects.append(sql[:60])
            return result

        with transaction.atomic():
            with connection.execute_wrapper(watch):
                response = self._handler.get_response(request)
            transaction.set_rollback(True)
        effects += ["a call to a forge"] * (self._calls() - calls)
        if set(os.listdir(self._mirrors)) != self._slugs:  # noqa: PTH208 - it is far quicker
            effects.append("a mirror made or removed")
            shutil.rmtree(self._mirrors)
            shutil.copytree(self._kept, self._mirrors)
        if response.streaming:
            response.file_to_stream.close()
        headers = {**response.headers, "Set-Cookie": re.sub("expires=[^;]*", "", str(response.cookies))}
        headers.pop("Expires", None)
        text = "" if response.streaming else response.text
        return Answer(response.status_code, headers, text, effects, len(queries))

    def _calls(self):
        return sum(len(it.requests) for it in self._forges)


@contextlib.contextmanager
def rehearsal(folder, has_public=True):
    hashers = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    with (
        mock.patch.dict(os.environ, BOUNDWATCH_HOME=str(folder / "home")),
        override_settings(WEBHOOK_NETWORKS=LOOPBACK, PASSWORD_HASHERS=hashers, SMTP=_SMTP),
        GitLab() as one,
        GitLab() as other,
        _reaching_only(folder, {one.port, other.port}),
    ):
        yield Rehearsal(folder, (one, other), has_public)


@contextlib.contextmanager
def _reaching_only(folder, ports):
    """Whatever a request says, the site can reach only the test's own repositories and servers."""
    look_up, run_git = socket.getaddrinfo, Mirror._remote

    def getaddrinfo(host, port, *rest, **options):
        assert host in ("127.0.0.1", b"127.0.0.1") and port in ports, f"it would reach {host}:{port}"
        return look_up(host, port, *rest, **options)

    def remote(mirror, *arguments):
        assert Path(os.path.normpath(mirror.url)).is_relative_to(folder.resolve()), (
            f"it would fetch {mirror.url}"
        )
        return run_git(mirror, *arguments)

    with mock.patch("socket.getaddrinfo", getaddrinfo), mock.patch.object(Mirror, "_remote", remote):
        yield
