"""The address at which the site is reached."""

import os

from workers.home import home

DEFAULT_PORT = 8000


def site_url() -> str:
    """BOUNDWATCH_URL, or else where `serve` last listened."""
    return (
        os.environ.get("BOUNDWATCH_URL") or recorded_site_url() or f"http://127.0.0.1:{DEFAULT_PORT}"
    ).rstrip("/")


def recorded_site_url() -> str | None:
    """None if no site has run from this home folder."""
    record = home() / "url"
    return record.read_text().strip() if record.exists() else None


def record_site_url(url: str) -> None:
    (home() / "url").write_text(f"{url}\n")
