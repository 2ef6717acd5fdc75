"""A real repository and the real queue, with a worker whose reports the test has written into each commit."""

import json
from datetime import UTC, datetime

import msgspec
from django.utils import timezone

from collectors.checkouts.git import read_file
from collectors.report import Tool, Toolchain
from dashboard.connections.connecting import connect
from dashboard.forges.client import Connection
from dashboard.models import Forge, ForgeWrite, Job
from dashboard.pipeline import claims
from dashboard.pipeline.ingest import end_job, ingest
from dashboard.pipeline.polling import poll_project
from dashboard.projects.tracking import Tracking, track
from tests.support.background import write_to_forges
from tests.support.figures import config_text, explained, kernel, launch_text, report
from tests.support.forges import TOKEN, Pull
from workers.protocol import ClaimRequest

GOOD, BAD, BROKEN = 40, 80, None
CONFIG = config_text(launch_text(block=1024))


class Team:
    def __init__(self, repo):
        self.repo, self.forge = repo, None
        self.built = []  # the task and commit of each job
        self.compiler, self.extra_registers = "13.0", 0
        self._count = 0

    def commit(self, kernels=GOOD, config=CONFIG, subject="A change", **files):
        """`kernels` is the registers of one, or of each by name, or None for a commit that does not build."""
        self._count += 1
        kernels = {"k": kernels} if isinstance(kernels, int) else kernels
        files |= {"boundwatch.toml": config, "kernels.json": json.dumps(kernels)}
        return self.repo.commit(files, f"{subject} {self._count}")

    def track(self, **options):
        self.project, _ = track(Tracking(source=str(self.repo.path), **options))
        return self

    def connect(self, forge):
        self.forge = forge
        connect(self.project, forge.kind, Connection(forge.url, "team/kernels", TOKEN))
        return self.look()

    def push(self, number, kernels=GOOD, config=CONFIG, is_fork=False, start=None, **fields):
        """Open a pull request, or add a commit to it."""
        earlier = self.forge.pulls.get(number)
        self.repo.git(
            "switch", "--force-create", f"topic-{number}", start or (earlier.sha if earlier else "main")
        )
        sha = self.commit(kernels, config)
        self.repo.git("update-ref", self.forge.pull_ref.format(number), sha)
        self.repo.git("switch", "main")
        if is_fork:
            self.repo.git("branch", "--delete", "--force", f"topic-{number}")
        self.forge.pulls[number] = Pull(
            number, sha, "main" if is_fork else f"topic-{number}", is_fork, **fields
        )
        return sha

    def close(self, number, state="closed"):
        self.forge.pulls[number].state, self.forge.pulls[number].updated_at = state, datetime.now(UTC)

    def look(self):
        poll_project(self.project)
        write_to_forges()
        return self

    def worker(self, **fields):
        tools = [Tool("nvcc", self.compiler, self.compiler * 4)]
        return ClaimRequest(
            **{
                "worker": "node",
                "queues": ["default"],
                "protocol": 2,
                "sandbox": "bubblewrap",
                "tools": tools,
            }
            | fields
        )

    def work(self, jobs=1000, **fields):
        """Look, do up to that many jobs, and send what follows."""
        self.look()
        claims.forget_absent_tools()
        for _ in range(jobs):
            if not (claim := claims.claim(self.worker(**fields))):
                break
            job = Job.objects.get(pk=claim.job)
            self.built.append((job.task, claim.sha))
            if claim.task == "measure":
                ingest(job, self.report(claim.sha), "the log")
            elif claim.task == "explain":
                registers = max(kernel.registers for kernel in self.report(claim.sha).kernels)
                end_job(job, msgspec.to_builtins(explained(claim.wanted, registers)))
            else:
                end_job(job, self.advice(job))
            write_to_forges()
        return self

    def report(self, sha):
        kernels = json.loads(read_file(self.repo.path, sha, "kernels.json"))
        found = [
            kernel(name, it + self.extra_registers, source="k.cu", line=3)
            for name, it in (kernels or {}).items()
        ]
        toolchain = Toolchain(tools=tuple(self.worker().tools))
        return report(*found, toolchain=toolchain, error=None if kernels else "The build failed.")

    def advice(self, job):
        about = {
            "rule": "registers",
            "severity": "fail",
            "kernel": "k",
            "key": "k",
            "build": job.build,
            "device": "h100",
        }
        option = {"kind": "bound", "text": "__launch_bounds__(1024)"}
        return [
            {
                **about,
                "message": "",
                "options": [option],
                "recommended": 0,
                "summary": "Add the bound.",
                "explanation": "",
            }
        ]

    def retry(self):
        """As if every pause had passed."""
        Forge.objects.update(paused_until=None)
        ForgeWrite.objects.update(due_at=timezone.now())
        return self.look()

    def pull(self, number=1):
        return self.project.pulls.get(number=number, queue_ref="")

    def statuses(self):
        return [commit.status for commit in self.project.branch_commits().reverse()]
