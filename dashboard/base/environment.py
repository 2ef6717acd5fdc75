"""Read settings from the environment. An error never repeats one: it may hold a password."""

import os
import re
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, NamedTuple, TypeVar
from urllib.parse import ParseResult, unquote, urlparse

from environs import Env, EnvError, validate

from collectors.errors import ConfigError
from workers.home import home

_SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}

_env = Env()
_T = TypeVar("_T")


class Smtp(NamedTuple):
    host: str
    port: int
    username: str
    password: str
    use_tls: bool  # STARTTLS
    use_ssl: bool


class Provider(NamedTuple):
    """Where people sign in."""

    name: str
    url: str
    client_id: str
    client_secret: str
    is_github: bool  # which speaks only OAuth
    domains: tuple[str, ...] = ()  # if any, a newcomer needs a verified address at one


def read(name: str, parse: Callable[[str], _T], expected: str) -> _T | None:
    """None if the variable is not set, or blank."""
    if not os.environ.get(name, "").strip():
        return None
    try:
        return parse(name)
    except (EnvError, ValueError):
        raise ConfigError(f"{name} must {expected}.") from None


def database() -> dict[str, Any]:
    def parse(name: str) -> dict[str, Any]:
        _env.str(name, validate=validate.Regexp("postgres(ql)?://"))
        return dict(_env.dj_db_url(name, conn_max_age=60, conn_health_checks=True))

    return read("BOUNDWATCH_DATABASE_URL", parse, "look like postgres://user:password@host:5432/name") or {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home() / "boundwatch.sqlite3",
        # A transaction takes the write lock at its start, so it waits and never fails half-way.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 120,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }


def smtp() -> Smtp | None:
    def parse(name: str) -> Smtp:
        url = _url(name, *_SMTP_PORTS)
        login = (unquote(url.username or ""), unquote(url.password or ""))
        port = url.port or _SMTP_PORTS[url.scheme]
        return Smtp(url.hostname or "", port, *login, url.scheme == "smtp+tls", url.scheme == "smtps")

    return read("BOUNDWATCH_EMAIL_URL", parse, "look like smtp://host:25, or smtp+tls:// or smtps:// for TLS")


def public_host() -> str | None:
    def parse(name: str) -> str | None:
        if (url := _url(name, "http", "https")).path.strip("/"):
            raise ValueError
        return url.hostname

    return read("BOUNDWATCH_URL", parse, "look like https://boundwatch.example.org, with no path")


def provider() -> Provider | None:
    expected = "look like https://accounts.example.org"
    if not (url := read("BOUNDWATCH_OIDC_URL", lambda name: _url(name, "http", "https"), expected)):
        return None
    client_id, secret = (_env.str(f"BOUNDWATCH_OIDC_CLIENT_{part}", "") for part in ("ID", "SECRET"))
    if not (client_id and secret):
        raise ConfigError(
            "BOUNDWATCH_OIDC_URL needs BOUNDWATCH_OIDC_CLIENT_ID and BOUNDWATCH_OIDC_CLIENT_SECRET."
        )
    name = _env.str("BOUNDWATCH_OIDC_NAME", "") or url.hostname or ""
    is_github = url.hostname == "github.com" or _env.str("BOUNDWATCH_OIDC_KIND", "") == "github"
    domains = tuple(re.findall(r"[^\s,@]+", _env.str("BOUNDWATCH_OIDC_DOMAINS", "").lower()))
    return Provider(name, url.geturl().rstrip("/"), client_id, secret, is_github, domains)


def words(name: str) -> list[str]:
    return _env.str(name, "").replace(",", " ").split()


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    def parse(name: str) -> list[IPv4Network | IPv6Network]:
        return [ip_network(text, strict=False) for text in words(name)]

    return read(name, parse, "look like 10.0.0.0/8,192.168.1.7") or []


def number(name: str, default: float, least: float = 0) -> float:
    within = validate.Range(least, 10**9)
    value = read(name, lambda name: _env.float(name, validate=within), f"be a number of at least {least}")
    return float(default if value is None else value)


def days(name: str, default: int, most: int) -> int:
    expected = f"be a whole number of days up to {most:,}, or 0 to keep them all"
    value = read(name, lambda name: _env.int(name, validate=validate.Range(0, most)), expected)
    return default if value is None else value


def switch(name: str, default: bool) -> bool:
    value = read(name, _env.bool, "be on or off")
    return default if value is None else value


def _url(name: str, *schemes: str) -> ParseResult:
    """Not by `Env.url`, which refuses a host with an underscore, and a password with a raw "@"."""
    url = urlparse(_env.str(name))
    if url.scheme not in schemes or not url.hostname or url.port == 0 or re.search(r"\s", url.hostname):
        raise ValueError
    return url
