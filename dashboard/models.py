"""Django looks here. Each model lives beside the code that uses it."""

from dashboard.accounts.models import Identity, Member, SignInAttempt, Token
from dashboard.alerts.models import Alert, AlertEvent
from dashboard.fleet.models import Worker
from dashboard.forges.models import Forge, ForgeWrite
from dashboard.history.models import Blob, Change, Run
from dashboard.hooks.models import Delivery, Hook
from dashboard.jobs.models import Batch, Job
from dashboard.mail.models import Mail, Subscription, Unsubscription
from dashboard.projects.models import Commit, Project
from dashboard.pulls.models import Pull

__all__ = [
    "Alert", "AlertEvent", "Batch", "Blob", "Change", "Commit", "Delivery", "Forge", "ForgeWrite", "Hook",
    "Identity", "Job", "Mail", "Member", "Project", "Pull", "Run", "SignInAttempt", "Subscription", "Token",
    "Unsubscription", "Worker",
]  # fmt: skip
