"""What belongs to no one project: workers, jobs, tokens, people and mail."""

from datetime import datetime
from typing import Literal

from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Schema

from dashboard.accounts.granting import grant, tokens_of
from dashboard.accounts.people import save_user, user_named
from dashboard.accounts.tokens import revoke
from dashboard.accounts.visitors import administrator_of, user_of
from dashboard.api.core import Body, Id, Items, Paging, Text, api, project_of, visitor
from dashboard.mail import resending
from dashboard.models.fleet import Worker
from dashboard.models.jobs import Job
from dashboard.models.mail import Mail
from dashboard.records.fleet import JobRecord, WorkerRecord, job_records, worker_record
from dashboard.records.site import MailRecord, UserRecord, mail_record, user_record


class ResentOut(Schema):
    queued: int
    left: int


class TokenIn(Body):
    name: Text
    scope: Literal["read", "write", "admin", "upload", "worker", "metrics"]
    project: Text = ""
    projects: list[Text] = Field([], max_length=1000, description="Of a worker's token.")
    queues: list[Text] = Field([], max_length=1000, description="Of a worker's token.")
    expires_in_days: int | None = None


class TokenOut(Schema):
    id: int
    name: str
    scope: str
    username: str | None = Field(None, alias="user.username")
    slug: str | None = Field(None, alias="project.slug")
    used_at: datetime | None
    projects: list[str] | None = None
    queues: list[str] | None = None
    expires_at: datetime | None = None


class SecretOut(Schema):
    id: int
    secret: str


class UserIn(Body):
    email: Text | None = None
    password: Text | None = None
    is_administrator: bool | None = None
    is_active: bool | None = None


@api.get("/workers", response=Items[WorkerRecord])
def list_workers(request: HttpRequest, paging: Query[Paging]) -> object:
    """For anybody who is signed in."""
    user_of(visitor(request))
    return paging.of(Worker.objects.order_by("name"), worker_record)


@api.get("/jobs", response=Items[JobRecord])
def list_jobs(request: HttpRequest, paging: Query[Paging], project: str = "") -> object:
    """Those that run or wait, with why they do."""
    projects = [project_of(request, project)] if project else visitor(request).projects()
    jobs = Job.objects.filter(batch__project__in=projects).in_line()
    return {"items": job_records(jobs[paging.offset : paging.offset + paging.limit]), "count": jobs.count()}


@api.get("/tokens", response=Items[TokenOut])
def list_tokens(request: HttpRequest, paging: Query[Paging]) -> object:
    """Those that the caller may revoke. By token, it takes the scope admin."""
    return paging.of(tokens_of(visitor(request)))


@api.post("/tokens", response=SecretOut)
def create_token(request: HttpRequest, body: TokenIn) -> object:
    """The secret is given only here. By token, it takes the scope admin."""
    token, secret = grant(
        visitor(request),
        body.name,
        body.scope,
        body.project,
        slugs=body.projects,
        queues=body.queues,
        days=body.expires_in_days,
    )
    return {"id": token.pk, "secret": secret}


@api.delete("/tokens/{token_id}", response={204: None})
def revoke_token(request: HttpRequest, token_id: Id) -> None:
    revoke(get_object_or_404(tokens_of(visitor(request)), pk=token_id))


@api.get("/users", response=Items[UserRecord])
def list_users(request: HttpRequest, paging: Query[Paging]) -> object:
    """For administrators."""
    administrator_of(visitor(request))
    return paging.of(User.objects.order_by("username"), user_record)


@api.put("/users/{username}", response=UserRecord)
def put_user(request: HttpRequest, username: str, body: UserIn) -> UserRecord:
    """For administrators: make an account, or change one."""
    administrator_of(visitor(request))
    user = user_named(username) or User(username=username)
    return user_record(save_user(user, **body.model_dump()))


@api.get("/mail", response=Items[MailRecord])
def list_mail(request: HttpRequest, paging: Query[Paging]) -> object:
    """For administrators. Newest first."""
    administrator_of(visitor(request))
    return paging.of(Mail.objects.order_by("-pk"), mail_record)


@api.post("/mail/resend", response=ResentOut)
def resend_all_mail(request: HttpRequest) -> ResentOut:
    """For administrators: send again all that did not reach its reader. What is outdated or unwanted is left."""
    administrator_of(visitor(request))
    queued, left = resending.resend_all()
    return ResentOut(queued=queued, left=left)


@api.post("/mail/{mail_id}/resend", response={204: None})
def resend_mail(request: HttpRequest, mail_id: Id) -> None:
    """For administrators."""
    administrator_of(visitor(request))
    resending.resend(get_object_or_404(Mail, pk=mail_id))
