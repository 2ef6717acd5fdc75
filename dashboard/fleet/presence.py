"""Keep what workers say of themselves, and explain from it why a job waits."""

import hashlib
from collections.abc import Sequence

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from dashboard.fleet.abilities import can_build
from dashboard.models.accounts import Token
from dashboard.models.fleet import Worker
from dashboard.models.jobs import Job
from workers.protocol import OLDEST_PROTOCOL, PROTOCOL, ClaimRequest

_NOTE_EVERY_SECONDS = 5
_MAX_NAMES = 3


def within_rights(request: ClaimRequest, token: Token | None) -> ClaimRequest:
    """The worker as its token allows it to be."""
    queues = [name for name in request.queues if not token or token.queues is None or name in token.queues]
    return replace(request, queues=queues, project_ids=token.project_ids if token else None)


def note_worker(request: ClaimRequest, token: Token | None) -> str:
    """Returns why it is not accepted, or else nothing."""
    refusal = ""
    if not OLDEST_PROTOCOL <= request.protocol <= PROTOCOL:
        refusal = (
            f"This worker speaks protocol {request.protocol}, and the site {OLDEST_PROTOCOL} to {PROTOCOL}. "
            f"Upgrade the {'site' if request.protocol > PROTOCOL else 'worker'} first."
        )
    elif token and token.queues is not None and not request.queues:
        refusal = (
            f"This worker's token is only for the queues {', '.join(token.queues)}. Name one with --queue."
        )
    said, now = msgspec.json.decode(msgspec.json.encode(request)), timezone.now()
    known = Worker.objects.filter(name=request.worker).first()
    if not known or known.description != said or (now - known.seen_at).total_seconds() > _NOTE_EVERY_SECONDS:
        fields = {
            "description": said,
            "token": token,
            "refusal": refusal,
            "has_stopped": request.has_stopped,
            "tools_digest": tools_digest(request),
        }
        Worker.objects.update_or_create(name=request.worker, defaults={**fields, "seen_at": now})
    return refusal


def tools_digest(request: ClaimRequest) -> str:
    return hashlib.sha256(msgspec.json.encode(request.tools)).hexdigest()[:16] if request.tools else ""


def present_workers() -> list[ClaimRequest]:
    return [worker.said for worker in Worker.objects.present().filter(refusal="")]


def why_it_waits(job: Job, workers: Sequence[ClaimRequest]) -> str:
    if job.state == Job.State.AWAITED:
        return "It waits for CI to upload its report."
    queue = f"the queue “{job.queue}”"
    for can, reason in (
        (
            lambda it: job.queue in it.queues,
            f"No worker serves {queue}. Start one with `--queue {job.queue}`.",
        ),
        (
            lambda it: it.project_ids is None or job.commit.project_id in it.project_ids,
            f"No worker of {queue} has a token for this project.",
        ),
        (
            lambda it: can_build(it, job),
            f"No worker of {queue} has the image that it names, or is new enough for its toolkit.",
        ),
        (lambda it: it.protocol >= job.protocol, f"The workers of {queue} are too old for it."),
        (
            lambda it: job.is_trusted or it.sandbox,
            f"It is a fork's code, and no worker of {queue} has a sandbox.",
        ),
        (lambda it: job.task != Job.Task.TUNE or it.can_tune, f"No worker of {queue} has an NVIDIA GPU."),
        (
            lambda it: job.task != Job.Task.EXPLAIN or it.can_explain,
            f"The workers of {queue} are too old for it.",
        ),
        (lambda it: not it.trouble, f"The workers of {queue} are in trouble, and take no jobs."),
        (
            lambda it: job.wants_tools in ("", tools_digest(it)),
            f"No worker of {queue} has the compilers of the build that it follows, so it will go to any.",
        ),
    ):
        if not (workers := list(filter(can, workers))):
            return reason
    if job.wants_tools:
        tools = ", ".join(f"{it.name} {it.version}" for it in workers[0].tools)
        names = ", ".join(sorted(it.worker for it in workers)[:_MAX_NAMES]) + "…" * (
            len(workers) > _MAX_NAMES
        )
        return f"It needs the compilers of the build that it follows ({tools}), so it waits for its turn on {names}."
    return f"It waits for its turn in {queue}."
