"""How the API shows advice and tuning."""

from typing import Any

from ninja import Schema

from dashboard.models.jobs import Job


class LaterOut(Schema):
    state: str | None = None  # None if nobody has asked
    sha: str | None = None
    error: str | None = None
    result: Any = None


def later_out(job: Job | None) -> LaterOut:
    return (
        LaterOut(state=job.state, sha=job.commit.sha, error=job.error or None, result=job.result)
        if job
        else LaterOut()
    )
