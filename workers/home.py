"""BOUNDWATCH_HOME: the folder that holds all data."""

import os
import secrets
import tempfile
from pathlib import Path

from collectors.errors import ConfigError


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
