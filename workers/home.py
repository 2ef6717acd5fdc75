"""BOUNDWATCH_HOME: the folder that holds all data."""

import os
import secrets
import tempfile
from pathlib import Path

from collectors.errors import ConfigError

DEFAULT_PORT = 8000


def home_path() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(os.environ.get("BOUNDWATCH_HOME") or Path(data, "boundwatch")).expanduser().resolve()


def home() -> Path:
    folder = home_path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"BOUNDWATCH_HOME: cannot make {folder}: {error.strerror}.") from None
    return folder


def secret(name: str) -> str:
    """From BOUNDWATCH_<NAME>, or else made once and kept in the home folder."""
    if value := os.environ.get(f"BOUNDWATCH_{name.upper()}"):
        return value
    path = home() / name.replace("_", "-")
    if not path.exists():
        # A link fails if another process got there first, and never shows a half-written file.
        try:
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.link(draft.name, path)
        except FileExistsError:
            pass
        except OSError as error:
            raise ConfigError(f"BOUNDWATCH_HOME: cannot write {path}: {error.strerror}.") from None
    return path.read_text().strip()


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
