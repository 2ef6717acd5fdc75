"""What `serve --production` insists on."""

import os
from collections.abc import Iterator

_LEAST_CHARACTERS, _LEAST_DISTINCT = 32, 10


def unsafe_settings(has_worker: bool) -> Iterator[str]:
    """A sentence for each. None repeats a value."""
    env = os.environ
    if not env.get("BOUNDWATCH_URL", "").startswith("https://"):
        yield "BOUNDWATCH_URL must start with https://, or passwords and tokens travel in the clear."
    for name, what in (("DATABASE", "PostgreSQL"), ("BROKER", "Redis")):
        if not env.get(f"BOUNDWATCH_{name}_URL"):
            yield f"BOUNDWATCH_{name}_URL must name {what}."
    for name in (
        "SECRET_KEY",
        "ENCRYPTION_KEY",
        *(["WORKER_TOKEN"] if env.get("BOUNDWATCH_WORKER_TOKEN") else []),
    ):
        value = env.get(f"BOUNDWATCH_{name}", "")
        if len(value) < _LEAST_CHARACTERS or len(set(value)) < _LEAST_DISTINCT:
            yield f"BOUNDWATCH_{name} must be {_LEAST_CHARACTERS} or more random characters: `openssl rand -hex 32`."
    if env.get("BOUNDWATCH_SECRET_KEY") and env["BOUNDWATCH_SECRET_KEY"] == env.get(
        "BOUNDWATCH_WORKER_TOKEN"
    ):
        yield "BOUNDWATCH_WORKER_TOKEN must not be the secret key: every node has it."
    if "*" in env.get("BOUNDWATCH_HOSTS", ""):
        yield "BOUNDWATCH_HOSTS must name each host, with no *."
    if env.get("BOUNDWATCH_OIDC_URL", "").startswith("http://"):
        yield "BOUNDWATCH_OIDC_URL must start with https://."
    if has_worker:
        yield "Give --no-worker: builds must not run beside the site's secrets."
