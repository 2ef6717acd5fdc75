"""Where a worker's dashboard is, and with which token it joins."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from collectors.errors import ConfigError
from workers.home import home, secret
from workers.site_url import recorded_site_url, site_url


class Membership(NamedTuple):
    url: str
    token: str
    has_broker: bool


def membership(url: str | None, token: str | None, token_file: Path | None) -> Membership:
    """With no address, the dashboard is the one that shares this home folder."""
    shares_home = not url or url.rstrip("/") == recorded_site_url()
    url = _valid_url((url or site_url()).rstrip("/"))
    if token_file and not token:
        token = _read_token(token_file)
    if token is None:
        if not shares_home and not (home() / "worker-token").exists():
            raise ConfigError(
                "This worker needs a token: pass --token or --token-file, or set BOUNDWATCH_WORKER_TOKEN. "
                "`boundwatch token create --scope worker --name NODE` makes one on the dashboard."
            )
        token = secret("worker_token")
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", token := token.strip()):
        raise ConfigError("The worker's token must be one line of ASCII text, and not empty.")
    return Membership(url, token, shares_home or bool(os.environ.get("BOUNDWATCH_BROKER_URL")))


def _read_token(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError as error:
        raise ConfigError(f"Cannot read the token in {path}: {error.strerror}.") from None


def _valid_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\x00-\x20@?#]", url):
        raise ConfigError("--url or BOUNDWATCH_URL must look like https://boundwatch.example.org.")
    return url
