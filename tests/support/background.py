"""The site's Celery tasks, run in this process for the ids that `dispatch` would send."""

from dashboard.background import tasks
from dashboard.background.app import WORK, app

app.conf.update(task_always_eager=True, task_eager_propagates=True)


def _run_due(function):
    (work,) = (work for work in WORK if work.task.name == f"boundwatch.{function.__name__}")
    for ids in work.due():
        work.task.delay(*ids)


def write_to_forges():
    _run_due(tasks.write_to_forge)


def call_webhooks():
    _run_due(tasks.call_webhook)


def settle_projects():
    _run_due(tasks.settle_project)


def ingest_reports():
    _run_due(tasks.ingest_reports)


def poll_projects():
    _run_due(tasks.poll)


def send_mail():
    _run_due(tasks.send_mail)
