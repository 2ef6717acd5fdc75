"""The config of a commit: its own, the one kept on the server, or one worked out from its files."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from collectors.checkouts.git import read_file
from collectors.config.forks import fork_config
from collectors.config.model import CONFIG_FILE
from collectors.config.parse import parse_config
from collectors.config.text import decode_text
from collectors.detect.files import commit_files
from collectors.detect.guess import Guess, guess_config
from collectors.errors import ConfigError
from dashboard.models.projects import Project


class CommitConfig(NamedTuple):
    text: str
    is_own: bool
    problem: str = ""  # why it cannot be built


def config_of(project: Project, sha: str, trusted_sha: str = "") -> CommitConfig:
    """It can take seconds, and is remembered: ask once before taking a lock."""
    own = _config(project, sha, project.config)
    return held_to_base(project, own, trusted_sha) if trusted_sha else own


def held_to_base(project: Project, fork: CommitConfig, base_sha: str) -> CommitConfig:
    base = _config(project, base_sha, project.config)
    if fork.problem:
        return fork
    if base.problem:
        return fork._replace(
            problem=f"A fork is judged by its base's config, and that has none. {base.problem}"
        )
    try:
        text = fork_config(fork.text, base.text)
        parse_config(text)
    except ConfigError as error:
        return fork._replace(problem=f"A fork's builds and devices are those of its base. {error}")
    return fork._replace(text=text)


def is_held_to_base(project: Project, text: str, base_sha: str) -> bool:
    """Whether a config that a fork was built by says what counts as this base does."""
    held = held_to_base(project, CommitConfig(text, True), base_sha)
    return not held.problem and parse_config(held.text) == parse_config(text)


@lru_cache(maxsize=2048)
def _config(project: Project, sha: str, kept: str) -> CommitConfig:
    mirror = project.mirror_with(sha)
    own = read_file(mirror, sha, CONFIG_FILE)
    is_own = own is not None
    try:
        if own is not None:
            text = decode_text(own, CONFIG_FILE)
        elif not (text := kept):
            text, _, is_own = _guess(mirror, sha)
        parse_config(text)
    except ConfigError as error:
        return CommitConfig("", is_own, str(error).replace("\0", "?"))
    return CommitConfig(text, is_own)


def _guess(mirror: Path, sha: str) -> Guess:
    try:
        return guess_config(commit_files(mirror, sha))
    except ConfigError as error:
        raise ConfigError(
            f"This commit has no {CONFIG_FILE} at its root. {error} "
            "`boundwatch track --config FILE` keeps one on the server."
        ) from None
