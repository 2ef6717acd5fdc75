"""Write a notice out for each reader."""

from datetime import timedelta

import msgspec
from django.template.loader import render_to_string
from django.utils import timezone

from collectors.wording import plural
from dashboard.jobs.followups import advice_for, advice_of
from dashboard.mail.notice import Item, Notice, listing, one_line
from dashboard.mail.readers import Level, readers, unsubscribe_url
from dashboard.models.explanations import KernelExplanation
from dashboard.models.jobs import Job
from dashboard.models.mail import Mail
from dashboard.models.projects import Project
from workers.site_url import site_url

WAIT_FOR_ADVICE = timedelta(minutes=5)


def send_notice(project: Project, notice: Notice) -> None:
    authors = [address for item in notice.items for address in item.authors]
    is_held = _awaits_advice(notice)
    release_held(project, before=notice)
    # With nobody to tell, it is still kept for the site's own list.
    for address, level in (readers(project, authors) or {"": Level.FAILURES.value}).items():
        own = msgspec.structs.replace(
            notice, warnings=[it for it in notice.warnings if _is_wanted(it, level)]
        )
        if own.subject or own.warnings:
            names = listing([it.name for it in own.warnings])
            mail = Mail(
                project=project,
                recipient=address,
                subject=own.subject
                or one_line(f"[{project}] {plural(len(own.warnings), 'new warning')}: {names}"),
                message_id=own.message_id,
                references=" ".join(own.references),
                topics=own.topics,
                held_notice=msgspec.to_builtins(own) if is_held else None,
                due_at=timezone.now() + WAIT_FOR_ADVICE * is_held,
            )
            _write(mail, own)
            mail.save()


def release_held(project: Project, before: Notice | None = None) -> None:
    """Mail waits a little for its advice and its explanations, but not once there is later news of its alerts."""
    held = project.mail.filter(state=Mail.State.QUEUED, tries=0, held_notice__isnull=False)
    for mail in held:
        notice = msgspec.convert(mail.held_notice, Notice)
        _write(mail, notice)
        is_overtaken = before and (
            set(before.topics) & set(mail.topics) or mail.message_id in before.references
        )
        ready = (
            {}
            if _awaits_advice(notice) and not is_overtaken
            else {"held_notice": None, "due_at": timezone.now()}
        )
        held.filter(pk=mail.pk).update(body=mail.body, html=mail.html, **ready)


def _is_wanted(warning: Item, level: str) -> bool:
    return level == Level.EVERYTHING or (level == Level.WARNINGS and warning.rule != "near-limit")


def _awaits_advice(notice: Notice) -> bool:
    is_explaining = any(explanation.is_pending for explanation in _explanations(notice).values())
    return is_explaining or Job.objects.unfinished().filter(pk__in=_advice_jobs(notice)).exists()


def _explanations(notice: Notice) -> dict[int, KernelExplanation]:
    ids = [item.explanation for item in notice.failing if item.explanation]
    return KernelExplanation.objects.defer("packed_listing").in_bulk(ids)


def _advice_jobs(notice: Notice) -> list[int]:
    return [item.advice_job for item in notice.failing if item.advice_job]


def _write(mail: Mail, notice: Notice) -> None:
    jobs, explanations = Job.objects.in_bulk(_advice_jobs(notice)), _explanations(notice)
    for item in notice.failing:
        found = advice_for(advice_of(jobs.get(item.advice_job)), item.rule, item.subject)
        item.advice = found.summary if found else ""
        item.why = explanations[item.explanation].sentence if item.explanation in explanations else ""
    context = {
        "project": mail.project,
        "notice": notice,
        "project_url": site_url() + mail.project.get_absolute_url(),
        "unsubscribe_url": mail.recipient and unsubscribe_url(mail.project, mail.recipient),
    }
    mail.body, mail.html = (
        render_to_string(f"dashboard/mail/notice.{kind}", context) for kind in ("txt", "html")
    )
