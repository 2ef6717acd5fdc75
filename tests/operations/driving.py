"""Use a real site from outside, as a worker, a reader and an operator do."""

import re
import sqlite3
from contextlib import closing

import httpx
import psycopg

from tests.support.command import boundwatch
from tests.support.site import Site
from workers.protocol import ATTEMPT_HEADER

_CHANGING = re.compile(
    r'name="csrfmiddlewaretoken" value="\w+"|\b(?:now|(?:\d+|an?)\s(?:second|minute)s? ago)\b'
)


def site_in(folder, **env):
    folder.mkdir(exist_ok=True)
    return Site(folder, **env)


def succeed(site, *arguments, **env):
    result = boundwatch(*arguments, env=site.env | env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def refusal(site, *arguments, **env):
    result = boundwatch(*arguments, env=site.env | env)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stdout + result.stderr
    return result.stderr


def shell(site, code):
    code = f"from dashboard.models import *\n{code}"
    return succeed(site, "django", "shell", "--verbosity=0", "--command", code).stdout.strip()


def query(site, sql):
    url = site.env.get("BOUNDWATCH_DATABASE_URL")
    with closing(
        psycopg.connect(url) if url else sqlite3.connect(site.home / "boundwatch.sqlite3")
    ) as connection:
        cursor = connection.execute(sql)
        rows = cursor.fetchall() if cursor.description else []
        connection.commit()
    return rows


def crawl(site, start, headers=None):
    """Each page that links lead to under `start`, without what differs from one request to the next."""
    pages, waiting = {}, [start]
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60, headers=headers) as client:
        while waiting:
            if (path := waiting.pop()) not in pages:
                answer = client.get(path)
                assert answer.status_code == 200, path
                pages[path] = _CHANGING.sub("", answer.text)
                for link, options in re.findall(rf'href="({start}[^"?#]*)([^"#]*)', answer.text):
                    # A pull request's new kernel is found only at its commit.
                    at = re.search(r"\bat=\w+", options) if "/k/" in link else None
                    waiting.append(f"{link}?{at[0]}" if at else link)
    return pages


class Node:
    """A worker's calls, one at a time. It says only what the oldest workers do, and so is asked for no advice."""

    def __init__(self, site, token):
        headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx.Client(
            base_url=f"{site.url}/api/v1/worker/", headers=headers, trust_env=False, timeout=60
        )

    def ask(self):
        return self._http.post("claim", json={"worker": "node", "queues": ["default"]})

    def claim(self):
        answer = self.ask().raise_for_status()
        return answer.json() if answer.content else None

    def call(self, claim, verb, body=b""):
        method, headers = "GET" if verb == "source" else "POST", {ATTEMPT_HEADER: claim["attempt"]}
        return self._http.request(method, f"jobs/{claim['job']}/{verb}", content=body, headers=headers)
