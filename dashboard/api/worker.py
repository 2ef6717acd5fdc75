"""The routes that workers call. Each needs a worker's token, and a job's also need its attempt's."""

import logging
from collections.abc import Callable
from functools import partial, wraps

import msgspec
from django.conf import settings
from django.db import Error as DatabaseFault
from django.db.models import BigAutoField
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.utils.crypto import constant_time_compare
from django.utils.log import log_response
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST
from ninja.errors import HttpError

from collectors.config.older import config_in_format
from collectors.errors import ConfigError, GitError
from collectors.wording import printable
from dashboard.accounts.tokens import bearer_of, find_token
from dashboard.api.uploads import read_upload
from dashboard.base.disk import disk_fault_behind, full_disk
from dashboard.base.logs import described
from dashboard.fleet.presence import note_worker, within_rights
from dashboard.models.accounts import Token
from dashboard.models.jobs import Job
from dashboard.pipeline import claims
from dashboard.pipeline.leases import heartbeat_seconds
from dashboard.pipeline.source import SiteFault, source_of
from dashboard.pipeline.stored_reports import store_upload, take_upload_now
from workers.protocol import (
    ATTEMPT_HEADER,
    LOG_TAIL_CHARACTERS,
    NEXT_HEARTBEAT_HEADER,
    RESPOND_ASYNC,
    ClaimRequest,
    Heartbeat,
    decode_json,
    decode_upload,
)

logger = logging.getLogger(__name__)

_View = Callable[..., HttpResponseBase]
_UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)
_LOST = "This attempt no longer holds the job."


def _refuse(status: int, reason: str) -> HttpResponse:
    return HttpResponse(
        reason.encode(errors="replace"), status=status, content_type="text/plain; charset=utf-8"
    )


def _for_workers(view: _View, *, reads_job: bool = True) -> _View:
    """The view gets its job, or else the worker's own description.

    Without `reads_job`, the job has only its id and the caller's attempt, and the view must check them.
    """

    @csrf_exempt
    @wraps(view)
    def guarded(request: HttpRequest, job_id: int | None = None) -> HttpResponseBase:
        try:
            return _admit(request, job_id, view, reads_job)
        except _UNREADABLE as error:
            return _refuse(400, f"The request cannot be read: {error}.")
        except ConfigError as error:
            return _refuse(400, str(error))
        except HttpError as error:
            return _refuse(error.status_code, error.message)
        except (SiteFault, GitError, OSError, DatabaseFault) as error:
            return _ask_to_repeat(request, error)

    return guarded


def _admit(request: HttpRequest, job_id: int | None, view: _View, reads_job: bool) -> HttpResponseBase:
    secret = bearer_of(request) or ""
    is_shared = settings.ACCEPTS_SHARED_TOKEN and constant_time_compare(secret, settings.WORKER_TOKEN)
    token = None if is_shared else find_token(secret)
    if not is_shared and not (token and token.scope == Token.Scope.WORKER):
        return _refuse(401, "The worker token is wrong, missing, expired or revoked.")
    if job_id is None:
        said = within_rights(decode_json(request.body, ClaimRequest), token)
        return _refuse(426, refusal) if (refusal := note_worker(said, token)) else view(request, said)
    attempt = request.headers.get(ATTEMPT_HEADER, "")
    if not attempt.isalnum() or job_id > BigAutoField.MAX_BIGINT:
        return _refuse(409, _LOST)
    if not reads_job:
        return view(request, Job(pk=job_id, attempt=attempt))
    job = Job.objects.leased().filter(pk=job_id).defer("log_tail", "result").first()
    if not job or not constant_time_compare(attempt, job.attempt):
        return _refuse(409, _LOST)
    return view(request, job)


def _ask_to_repeat(request: HttpRequest, error: Exception) -> HttpResponse:
    """The worker keeps its job and its result meanwhile. It may not yet have shown a token, so it gets no detail."""
    if isinstance(error, SiteFault):
        reason = str(error)
    else:
        part = "database" if isinstance(error, DatabaseFault) else "files"
        reason = disk_fault_behind(error) or f"The site cannot use its {part}."
    response = _refuse(503, reason)
    detail = reason if isinstance(error, SiteFault) else f"{reason} {described(error)}"
    log_response("%s: %s", request.path, detail, response=response, request=request, logger=logger)
    return response


@require_POST
@_for_workers
def hello(request: HttpRequest, said: ClaimRequest) -> HttpResponse:
    return HttpResponse(status=204)


@require_POST
@_for_workers
def claim(request: HttpRequest, said: ClaimRequest) -> HttpResponse:
    if full := full_disk():  # each job that it took would use up its attempts
        raise SiteFault(full)
    if claimed := claims.claim(said):
        claimed.config = config_in_format(claimed.config, said.config_format)
        return HttpResponse(msgspec.json.encode(claimed), content_type="application/json")
    return HttpResponse(status=204)


@require_POST
@partial(_for_workers, reads_job=False)
def heartbeat(request: HttpRequest, job: Job) -> HttpResponse:
    try:
        log_tail = decode_json(request.body or b"{}", Heartbeat).log_tail[-LOG_TAIL_CHARACTERS:]
    except _UNREADABLE:
        if claims.renew(job):
            raise
        return _refuse(409, _LOST)
    if not claims.renew(job, log_tail):
        return _refuse(409, _LOST)
    return HttpResponse(status=204, headers={NEXT_HEARTBEAT_HEADER: f"{heartbeat_seconds():.1f}"})


@require_POST
@_for_workers
def release(request: HttpRequest, job: Job) -> HttpResponse:
    claims.release(job, printable(request.body.decode(errors="replace")[:1000]) or None)
    return HttpResponse(status=204)


@require_GET
@_for_workers
def source(request: HttpRequest, job: Job) -> HttpResponseBase:
    """The worker gets the files, and never the credentials that fetched them."""
    try:
        return FileResponse(source_of(job.commit), content_type="application/x-tar")
    except GitError as error:
        return _refuse(422, str(error))


@require_POST
@_for_workers
def report(request: HttpRequest, job: Job) -> HttpResponse:
    """A worker of an earlier release is answered only once its report is judged, as it was then."""
    body = read_upload(request)
    if request.headers.get("Prefer") == RESPOND_ASYNC:
        return HttpResponse(status=202) if store_upload(job, body) else _refuse(409, _LOST)
    return HttpResponse(status=204) if take_upload_now(job, decode_upload(body)) else _refuse(409, _LOST)
