"""Every model, in one file for each subject."""

from dashboard.models.accounts import Identity, Member, SignInAttempt, Submission, Token
from dashboard.models.alerts import Alert, AlertEvent
from dashboard.models.explanations import KernelExplanation
from dashboard.models.fleet import Worker
from dashboard.models.forges import Forge, ForgeWrite
from dashboard.models.history import Blob, Change, Run
from dashboard.models.hooks import Delivery, Hook
from dashboard.models.jobs import Batch, Job, StoredReport
from dashboard.models.mail import Mail, Subscription, Unsubscription
from dashboard.models.operations import Mark, MetricTotal
from dashboard.models.projects import Branch, Commit, Project
from dashboard.models.pulls import Pull

__all__ = [
    "Alert", "AlertEvent", "Batch", "Blob", "Branch", "Change", "Commit", "Delivery", "Forge", "ForgeWrite",
    "Hook", "Identity", "Job", "KernelExplanation", "Mail", "Mark", "Member", "MetricTotal", "Project",
    "Pull", "Run", "SignInAttempt", "StoredReport", "Submission", "Subscription", "Token", "Unsubscription",
    "Worker",
]  # fmt: skip
