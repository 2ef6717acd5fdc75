"""The routes that workers call. Each needs a worker's token, and a job's also need its attempt's."""

import tempfile
from collections.abc import Callable
from functools import wraps

import msgspec
from django.conf import settings
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST
from ninja.errors import HttpError

from collectors.advice.model import Advice
from collectors.checkouts.git import read_file
from collectors.checkouts.snapshot import write_snapshot
from collectors.checkouts.submodules import Tree
from collectors.errors import ConfigError, GitError
from collectors.output.columns import printable
from collectors.tuning.model import Tuning
from dashboard.accounts.models import Token
from dashboard.accounts.tokens import bearer_of, find_token
from dashboard.api.uploads import read_upload
from dashboard.fleet.presence import note_worker
from dashboard.history.ingest import end_job, ingest
from dashboard.jobs import queue
from dashboard.jobs.models import Job
from workers.home import home
from workers.protocol import (
    ATTEMPT_HEADER,
    LOG_TAIL_CHARACTERS,
    ClaimRequest,
    Heartbeat,
    Upload,
    decode_json,
    decode_upload,
)

_View = Callable[..., HttpResponseBase]
_LOST = "This attempt no longer holds the job."
_RESULTS: dict[str, type] = {Job.Task.ADVISE: list[Advice], Job.Task.TUNE: Tuning}


def _refuse(status: int, reason: str) -> HttpResponse:
    return HttpResponse(
        reason.encode(errors="replace"), status=status, content_type="text/plain; charset=utf-8"
    )


def _for_workers(view: _View) -> _View:
    """The view gets its job, or else the worker's own description."""

    @csrf_exempt
    @wraps(view)
    def guarded(request: HttpRequest, job_id: int | None = None) -> HttpResponseBase:
        secret = bearer_of(request) or ""
        is_shared = constant_time_compare(secret, settings.WORKER_TOKEN)
        token = None if is_shared else find_token(secret)
        if not is_shared and not (token and token.scope == Token.Scope.WORKER):
            return _refuse(401, "The worker token is wrong, missing or revoked.")
        try:
            if job_id is None:
                said = decode_json(request.body, ClaimRequest)
                return _refuse(426, refusal) if (refusal := note_worker(said, token)) else view(request, said)
            job = Job.objects.filter(pk=job_id, state=Job.State.RUNNING).first()
            if not job or not constant_time_compare(request.headers.get(ATTEMPT_HEADER, ""), job.attempt):
                return _refuse(409, _LOST)
            return view(request, job)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
            return _refuse(400, f"The request cannot be read: {error}.")
        except ConfigError as error:
            return _refuse(400, str(error))
        except HttpError as error:
            return _refuse(error.status_code, error.message)

    return guarded


@_for_workers
@require_POST
def hello(request: HttpRequest, said: ClaimRequest) -> HttpResponse:
    return HttpResponse(status=204)


@_for_workers
@require_POST
def claim(request: HttpRequest, said: ClaimRequest) -> HttpResponse:
    if claimed := queue.claim(said):
        return HttpResponse(msgspec.json.encode(claimed), content_type="application/json")
    return HttpResponse(status=204)


@_for_workers
@require_POST
def heartbeat(request: HttpRequest, job: Job) -> HttpResponse:
    queue.renew(job, decode_json(request.body or b"{}", Heartbeat).log_tail[-LOG_TAIL_CHARACTERS:])
    return HttpResponse(status=204)


@_for_workers
@require_POST
def release(request: HttpRequest, job: Job) -> HttpResponse:
    queue.release(job, printable(request.body.decode(errors="replace")[:1000]) or None)
    return HttpResponse(status=204)


@_for_workers
@require_GET
def source(request: HttpRequest, job: Job) -> HttpResponseBase:
    """The worker gets the files, and never the credentials that fetched them."""
    commit, project = job.commit, job.commit.project
    snapshot = tempfile.TemporaryFile(dir=home())  # noqa: SIM115 - the response closes it
    try:
        has_submodules = read_file(project.mirror.folder, commit.sha, ".gitmodules") is not None
        login = project.login() if has_submodules else None
        tree = Tree(
            project.mirror.folder,
            project.url,
            commit.sha,
            login=login,
            trusted_sha=commit.trusted_sha or None,
        )
        # Each project has its own, or one could name a submodule that only another's credentials reach.
        write_snapshot(tree, project.mirror.folder / "submodules", snapshot)
    except GitError as error:
        snapshot.close()
        return _refuse(422, str(error))
    snapshot.seek(0)
    return FileResponse(snapshot, content_type="application/x-tar")


@_for_workers
@require_POST
def report(request: HttpRequest, job: Job) -> HttpResponse:
    upload = decode_upload(read_upload(request))
    is_taken = _take_result(job, upload) if job.task in _RESULTS else ingest(job, upload.report, upload.log)
    return HttpResponse(status=204) if is_taken else _refuse(409, _LOST)


def _take_result(job: Job, upload: Upload) -> bool:
    error, result = upload.report.error or "", None
    if not error:
        result = msgspec.to_builtins(msgspec.json.decode(upload.result, type=_RESULTS[job.task]))
    return end_job(job, result, error, upload.log[-LOG_TAIL_CHARACTERS:] if error else "")
