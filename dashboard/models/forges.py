import msgspec
from django.db import models
from django.urls import reverse

from collectors.checkouts.git import Login
from collectors.errors import GitError
from dashboard.base.encryption import EncryptedField
from dashboard.forges.client import Client, Connection, Shown, Status
from dashboard.forges.kinds import KINDS
from dashboard.models.projects import Project
from dashboard.outbox.models import Outgoing
from dashboard.outbox.sending import DeliveryError
from workers.site_url import site_url


class Forge(models.Model):
    """A project's connection to its forge."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="forge")
    kind = models.CharField(max_length=16)  # a key of KINDS
    url = models.TextField()  # of the forge's own pages, such as https://github.com
    repository = models.TextField()  # such as "team/kernels"
    token = EncryptedField(blank=True)
    app_id = models.CharField(max_length=64, blank=True)  # of a GitHub App, which needs no token
    app_key = EncryptedField(blank=True)
    webhook_secret = EncryptedField()
    marker = models.CharField(max_length=32)  # a secret, from which the marks in our comments are made
    listed_at = models.DateTimeField(null=True)  # the forge's own time of the newest pull request seen
    heard_at = models.DateTimeField(null=True)  # the last webhook
    paused_until = models.DateTimeField(null=True)  # by a rate limit, or an outage
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.repository} on {self.client_class.title}"

    @property
    def client_class(self) -> type[Client]:
        return KINDS[self.kind]

    @property
    def connection(self) -> Connection:
        return Connection(self.url, self.repository, self.token, self.app_id, self.app_key)

    def client(self) -> Client:
        return self.client_class(self.connection)

    @property
    def webhook_url(self) -> str:
        return site_url() + reverse("forge-webhook", args=[self.project.slug])

    def git_login(self) -> Login:
        """It is for the forge's host, so a repository anywhere else never gets it."""
        try:
            return Login(self.url, *self.client().git_credentials())
        except DeliveryError as error:
            raise GitError(str(error)) from None


class ForgeWrite(Outgoing):
    """What one status or comment should say now. There is one row for each, so old never overtakes new."""

    forge = models.ForeignKey(Forge, models.CASCADE, related_name="writes")
    target = models.CharField(max_length=128)  # "SHA CONTEXT", or "#NUMBER" for a comment
    content = models.JSONField()
    comment_id = models.CharField(max_length=32, blank=True)
    placement = models.JSONField(default=dict)  # of a status: see `shown`

    class Meta(Outgoing.Meta):
        constraints = [models.UniqueConstraint(fields=["forge", "target"], name="one_write_per_target")]

    def __str__(self) -> str:
        return self.target

    @property
    def status(self) -> Status:
        return msgspec.convert(self.content, Status)

    @property
    def shown(self) -> Shown:
        return msgspec.convert(self.placement, Shown)
