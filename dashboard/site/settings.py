"""Everything that a user can set comes from the environment; docs/environment.md lists it."""

import importlib.util
import os
from pathlib import Path

from dashboard.base import environment
from dashboard.base.keys import known_key
from dashboard.base.logs import SiteFormatter
from dashboard.base.retention_policy import read_policy
from workers.home import secret

DEBUG = False
SECRET_KEY = secret("secret_key")
ENCRYPTION_KEY = secret("encryption_key")
WORKER_TOKEN = secret("worker_token")
OLD_ENCRYPTION_KEY = known_key("old_encryption_key")  # while it is being rotated
ACCEPTS_SHARED_TOKEN = environment.switch("BOUNDWATCH_SHARED_WORKER_TOKEN", default=True)
ALLOWED_HOSTS = [
    "127.0.0.1",
    "localhost",
    *filter(None, [environment.public_host()]),
    *environment.words("BOUNDWATCH_HOSTS"),
]
PROXIES = int(environment.number("BOUNDWATCH_PROXIES", 0))
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if PROXIES else None
SECURE_HSTS_SECONDS = 365 * 24 * 3600
CSRF_TRUSTED_ORIGINS = [os.environ["BOUNDWATCH_URL"].rstrip("/")] if environment.public_host() else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = os.environ.get("BOUNDWATCH_URL", "").startswith("https:")
# Cookies ignore ports, and other sites on localhost use Django's default names.
SESSION_COOKIE_NAME = "boundwatch_session"
CSRF_COOKIE_NAME = "boundwatch_csrf"
CSRF_FAILURE_VIEW = "dashboard.pages.sign_in.stale_form"

DATABASES = {"default": environment.database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
SMTP = environment.smtp()
DEFAULT_FROM_EMAIL = os.environ.get("BOUNDWATCH_EMAIL_FROM", "Boundwatch <boundwatch@localhost>")
LEASE_SECONDS = environment.number("BOUNDWATCH_LEASE_SECONDS", 60, least=1)
RETENTION = read_policy()
FIRST_PAUSE_SECONDS = 2.0  # before the outbox tries again; it doubles each time
WEBHOOK_NETWORKS = environment.networks("BOUNDWATCH_WEBHOOK_NETWORKS")
PROVIDER = environment.provider()
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

INSTALLED_APPS = [
    "dashboard",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "dashboard.base.timings.time_requests",
    "dashboard.site.middleware.front_door",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dashboard.site.middleware.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
ROOT_URLCONF = "dashboard.site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["dashboard.pages.filters", "django.contrib.humanize.templatetags.humanize"],
        },
    }
]

# Files are served from where they are installed, Plotly's from its own package, so there is no build step.
STATIC_URL = "/static/"
_PLOTLY = importlib.util.find_spec("plotly")
STATICFILES_DIRS = (
    [("plotly", Path(_PLOTLY.origin).parent / "package_data")] if _PLOTLY and _PLOTLY.origin else []
)
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 300

USE_I18N = False
TIME_ZONE = "UTC"
_FORMATTER = SiteFormatter()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": lambda: _FORMATTER}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"dashboard": {"level": "INFO"}, "django": {"handlers": [], "level": "ERROR"}},
}
