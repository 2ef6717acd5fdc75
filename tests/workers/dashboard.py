"""A dashboard small enough to steer: the workers' routes on loopback, over a list of jobs."""

import io
import itertools
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from collectors.checkouts.snapshot import write_snapshot
from collectors.checkouts.submodules import Tree
from workers.protocol import ATTEMPT_HEADER, Claim, ClaimRequest, Heartbeat, Upload, decode_upload

TOKEN = "a-token-for-this-test-0123456789"


@dataclass
class Job:
    claim: Claim
    source: bytes
    state: str = "queued"
    attempts: int = 0
    log_tail: str = ""
    releases: list[str] = field(default_factory=list)
    upload: Upload | None = None


class Dashboard:
    def __init__(self, repo):
        self.jobs, self.hellos, self.claims = [], [], []
        self.token = TOKEN
        self.answers = {}  # by the last word of a route: answers to give, one each, before the true one
        self._repo, self._ids, self._lock = repo, itertools.count(1), threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.dashboard = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, command, files=None, config="", **fields):
        sha = self._repo.commit({"build.sh": command, **(files or {})})
        source = io.BytesIO()
        write_snapshot(Tree(self._repo.path, str(self._repo.path), sha), self._repo.path.parent, source)
        config = f'[[build]]\nname = "main"\ncommand = "sh build.sh"\n{config}'
        fields = {"allow_network": False, "lease_seconds": 1.2, **fields}
        claim = Claim(next(self._ids), "", project="project", sha=sha, build="main", config=config, **fields)
        self.jobs.append(job := Job(claim, source.getvalue()))
        return job

    def answer(self, path, headers, body):
        number, route = re.fullmatch(r"/api/v1/worker/(?:jobs/(\d+)/)?(\w+)", path).groups()
        if headers["Authorization"] != f"Bearer {self.token}":
            return 401, b"The worker token is wrong or missing."
        with self._lock:
            if self.answers.get(route):
                return self.answers[route].pop(0)
            if not number:
                return self._hear(route, msgspec.json.decode(body, type=ClaimRequest))
            job = self.jobs[int(number) - 1]
            if job.state != "running" or headers[ATTEMPT_HEADER] != job.claim.attempt:
                return 409, b"This attempt no longer holds the job."
            match route:
                case "source":
                    return 200, job.source
                case "heartbeat":
                    job.log_tail = msgspec.json.decode(body, type=Heartbeat).log_tail
                case "release":
                    job.state = "released"
                    job.releases.append(body.decode())
                case "report":
                    job.upload, job.state = decode_upload(body), "done"
            return 204, b""

    def _hear(self, route, request):
        (self.hellos if route == "hello" else self.claims).append(request)
        job = next((job for job in self.jobs if job.state == "queued"), None)
        if route == "hello" or not job:
            return 204, b""
        job.state, job.attempts = "running", job.attempts + 1
        job.claim.attempt = f"attempt-{job.attempts}"
        return 200, msgspec.json.encode(job.claim)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.dashboard.answer(self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if status >= 400 else "application/octet-stream")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST

    def log_message(self, *_):
        pass
