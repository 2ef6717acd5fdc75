"""Projects that have one of everything, and the site's routes, for tests that visit them all."""

import re
from ipaddress import ip_network

import msgspec
from django.urls import URLResolver, get_resolver

from collectors.tuning.model import Candidate, Tuning
from dashboard.hooks.sending import add_hook
from dashboard.jobs import followups
from dashboard.jobs.explanations import ask_for_explanation
from dashboard.models.history import key_digest
from dashboard.models.jobs import Job
from dashboard.pipeline import claims
from dashboard.pipeline.ingest import end_job
from tests.support.figures import H100, config_text, explained, launch_text
from tests.support.repository import Repository
from tests.support.team import BAD, GOOD, Team

LOOPBACK = [ip_network("127.0.0.1")]
PATCH = "--- a/k.cu\n+++ b/k.cu\n@@ -1,2 +1,2 @@\n-void k() {\r\n+void __launch_bounds__(1024) k() {\r\n \r\n"

_CONFIG = config_text('run = "./app"\n' + launch_text("*", block=1024), devices=("h100", "a100"))
_PARAMETER = re.compile(r"<\w+:(\w+)>|<(\w+)>|\(\?P<(\w+)>[^)]*\)")


def routes(patterns=None, prefix="/"):
    """Each path that the site answers, as "/p/{slug}/c/{sha}/"."""
    found = set()
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + _PARAMETER.sub(lambda it: f"{{{it[it.lastindex]}}}", str(entry.pattern)).strip("^$")
        found |= routes(entry.url_patterns, path) if isinstance(entry, URLResolver) else {path}
    return found


class Populated(Team):
    """An alert with advice, a tuned kernel, a failing pull request, a fork that waits, and jobs under way.

    Its forge and its webhook are the stand-in that it is given, so LOOPBACK must be allowed for webhooks.
    """

    def __init__(self, folder, forge, slug, is_public, number=1, kernel=None):
        super().__init__(Repository(folder / slug))
        self.number, self.kernel = number, kernel or f"{slug}_step<double>"
        self.commit(GOOD, subject=f"Begin {slug}")
        self.track(is_public=is_public, notify=[f"{slug}@example.invalid"]).connect(forge).work()
        self.push(number, BAD, title=f"Unroll {slug}")
        self.push(number + 1, GOOD, is_fork=True)
        self.sha = self.commit(BAD, subject=f"Widen {slug}")
        self.hook = add_hook(self.project, f"{forge.url}/hook", "json")
        self.work()
        self.project.mail.update(state="failed", note="The mail server refused it.")
        for run in (it.runs.get() for it in self.project.commits.filter(status="fail")):
            followups.ask_for_advice(run)
        followups.ask_for_tuning(self.project.commits.get(sha=self.sha).runs.get(), self.kernel)
        run = self.project.commits.get(sha=self.sha).runs.get()
        self.explanation = ask_for_explanation(run, self.kernel, "h100")
        while claim := claims.claim(self.worker(gpus=[H100], can_explain=True)):
            job = Job.objects.get(pk=claim.job)
            if claim.task == "explain":
                end_job(
                    job, msgspec.to_builtins(explained(claim.wanted, 80 if claim.sha == self.sha else 40))
                )
            else:
                end_job(job, self._tuning() if claim.task == "tune" else self.advice(job))

    def commit(self, kernels=GOOD, config=None, subject="A change", **files):
        return super().commit({self.kernel: kernels, "fill": GOOD}, _CONFIG, subject, **files)

    def advice(self, job):
        return [
            it | {"kernel": self.kernel, "key": self.kernel, "patch": PATCH} for it in super().advice(job)
        ]

    def keep_busy(self):
        """One job runs, and one waits."""
        self.commit(BAD)
        self.commit(BAD)
        self.claim = claims.claim(self.look().worker())
        return self

    def parameters(self):
        """A real value for each that a project's routes take."""
        digest = key_digest(self.kernel)
        return {
            "slug": self.project.slug,
            "sha": self.sha,
            "digest": digest,
            "kernel_id": digest,
            "number": self.number,
            "alert_id": self.project.alerts.earliest("pk").pk,
            "mail_id": self.project.mail.earliest("pk").pk,
            "proof_id": Job.objects.filter(task="advise", commit__sha=self.sha).latest("pk").pk,
            "position": 1,
            "explanation_id": self.explanation.pk,
            "hook_id": self.hook.pk,
            "delivery_id": self.hook.deliveries.earliest("pk").pk,
        }

    def _tuning(self):
        candidates = tuple(
            Candidate(text=text, nanoseconds=(time, time + 9), median_nanoseconds=time, is_current=time > 900)
            for text, time in (("__launch_bounds__(1024)", 800), ("no bound", 1000))
        )
        about = {"kernel": self.kernel, "key": self.kernel, "build": "default", "gpu": H100, "device": "h100"}
        return msgspec.to_builtins(Tuning(**about, candidates=candidates, winner=0, summary="Add the bound."))
