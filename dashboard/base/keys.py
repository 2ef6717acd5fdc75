"""The site's keys, for commands that must look at a site and make nothing."""

import os
import secrets
from pathlib import Path

from collectors.errors import ConfigError
from workers.home import home

KEY_NAMES = ("secret_key", "encryption_key", "worker_token")


def key_variable(name: str) -> str:
    return f"BOUNDWATCH_{name.upper()}"


def key_file(name: str) -> Path:
    return home() / name.replace("_", "-")


def known_key(name: str) -> str | None:
    """From the environment, or else from the home folder."""
    try:
        return os.environ.get(key_variable(name)) or key_file(name).read_text().strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"Cannot read {error.filename}: {error.strerror}.") from None


def keys_in_home() -> dict[str, str]:
    """Those in use: the environment's outrank the folder's."""
    found = {name: known_key(name) for name in KEY_NAMES if not os.environ.get(key_variable(name))}
    return {name: key for name, key in found.items() if key}


def lend_missing_keys(given: dict[str, str] | None = None) -> dict[str, str]:
    """Django's settings would make each missing key's file. These stand in, for this process alone."""
    missing = [name for name in KEY_NAMES if not known_key(name)]
    lent = {name: (given or {}).get(name) or secrets.token_urlsafe(48) for name in missing}
    os.environ.update({key_variable(name): key for name, key in lent.items()})
    return lent
