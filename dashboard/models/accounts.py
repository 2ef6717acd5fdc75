from django.conf import settings
from django.db import models
from django.utils import timezone

from dashboard.models.projects import Project


class Member(models.Model):
    """An administrator is Django's superuser, and needs no row."""

    class Role(models.TextChoices):
        VIEWER = "viewer"
        MAINTAINER = "maintainer"

    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user}: {self.role}"


class Token(models.Model):
    """Only its hash is kept. One that a person owns never has more rights than they do."""

    class Scope(models.TextChoices):
        READ = "read", "Read"
        WRITE = "write", "Read, and act as a maintainer"
        ADMIN = "admin", "Administer"
        UPLOAD = "upload", "Upload one project's reports"
        WORKER = "worker", "Run a worker"
        METRICS = "metrics", "Read the metrics"

    PERSONAL = (Scope.READ, Scope.WRITE, Scope.ADMIN)

    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=16, choices=Scope)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="tokens")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="tokens")
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    # Of a worker's. Null is all. They are no foreign keys, so that removing a project never widens a token.
    project_ids = models.JSONField(null=True)
    queues = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.name

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def projects(self) -> list[str] | None:
        """The slugs of those that it serves. None is all."""
        if self.project_ids is None:
            return [self.project.slug] if self.project else None
        return list(
            Project.objects.filter(pk__in=self.project_ids).order_by("slug").values_list("slug", flat=True)
        )


class Identity(models.Model):
    """An account at an identity provider. It is matched by its subject, never by its name or address."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=300)
    subject = models.CharField(max_length=300)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity")]

    def __str__(self) -> str:
        return self.issuer


class SignInAttempt(models.Model):
    """One that has not succeeded."""

    username = models.CharField(max_length=150)
    address = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.username


class Submission(models.Model):
    """A form that was sent, with its answer, so that sending it again does nothing more."""

    digest = models.CharField(max_length=64, primary_key=True)
    message = models.TextField()
    url = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.message
