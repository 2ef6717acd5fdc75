"""Read settings from the environment. An error never repeats one: it may hold a password."""

import os
import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import dj_database_url

from collectors.errors import ConfigError
from workers.home import home

_SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}


class Smtp(NamedTuple):
    host: str
    port: int
    username: str
    password: str
    use_tls: bool  # STARTTLS
    use_ssl: bool


class Provider(NamedTuple):
    """Of identities."""

    name: str
    url: str
    client_id: str
    client_secret: str
    is_github: bool  # which speaks only OAuth
    domains: tuple[str, ...] = ()  # if any, a newcomer needs a verified address at one


def database() -> dict[str, Any]:
    url = os.environ.get("BOUNDWATCH_DATABASE_URL")
    if not url:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": home() / "boundwatch.sqlite3",
            # A transaction takes the write lock at its start, so it waits and never fails half-way.
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 120,
                "init_command": "PRAGMA journal_mode=WAL",
            },
        }
    try:
        if url.startswith(("postgres://", "postgresql://")):
            return dict(dj_database_url.parse(url, conn_max_age=60, conn_health_checks=True))
    except ValueError:
        pass
    raise ConfigError("BOUNDWATCH_DATABASE_URL must look like postgres://user:password@host:5432/name.")


def smtp() -> Smtp | None:
    if not (url := os.environ.get("BOUNDWATCH_EMAIL_URL")):
        return None
    try:
        parts = urlsplit(url)
        if parts.scheme in _SMTP_PORTS and parts.hostname:
            port = parts.port or _SMTP_PORTS[parts.scheme]
            login = (unquote(parts.username or ""), unquote(parts.password or ""))
            return Smtp(parts.hostname, port, *login, parts.scheme == "smtp+tls", parts.scheme == "smtps")
    except ValueError:
        pass
    raise ConfigError(
        "BOUNDWATCH_EMAIL_URL must look like smtp://host:25, or smtp+tls:// or smtps:// for TLS."
    )


def public_host() -> str | None:
    if not (url := os.environ.get("BOUNDWATCH_URL")):
        return None
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not parts.path.strip("/"):
            return parts.hostname
    except ValueError:
        pass
    raise ConfigError("BOUNDWATCH_URL must look like https://boundwatch.example.org, with no path.")


def provider() -> Provider | None:
    if not (url := os.environ.get("BOUNDWATCH_OIDC_URL", "").rstrip("/")):
        return None
    if not re.fullmatch(r"https?://[\w.:-]+(/\S*)?", url):
        raise ConfigError("BOUNDWATCH_OIDC_URL must look like https://accounts.example.org.")
    client = [os.environ.get(f"BOUNDWATCH_OIDC_CLIENT_{part}", "") for part in ("ID", "SECRET")]
    if not all(client):
        raise ConfigError(
            "BOUNDWATCH_OIDC_URL needs BOUNDWATCH_OIDC_CLIENT_ID and BOUNDWATCH_OIDC_CLIENT_SECRET."
        )
    host = urlsplit(url).hostname or url
    is_github = host == "github.com" or os.environ.get("BOUNDWATCH_OIDC_KIND") == "github"
    domains = tuple(re.findall(r"[^\s,@]+", os.environ.get("BOUNDWATCH_OIDC_DOMAINS", "").lower()))
    return Provider(
        os.environ.get("BOUNDWATCH_OIDC_NAME") or host, url, client[0], client[1], is_github, domains
    )


def words(name: str) -> list[str]:
    return os.environ.get(name, "").replace(",", " ").split()


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(text, strict=False) for text in words(name)]
    except ValueError:
        raise ConfigError(f"{name} must look like 10.0.0.0/8,192.168.1.7.") from None


def number(name: str, default: float, least: float = 0) -> float:
    text = os.environ.get(name, "").strip() or str(default)
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text, re.ASCII) or float(text) < least:
        raise ConfigError(f"{name} must be a number of at least {least}.")
    return float(text)
