"""A checkout on the user's own machine: its config, its builds and their environment, for every command alike."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from collectors.checkouts.git import REPOSITORY_VARIABLES
from collectors.config.model import CONFIG_FILE, Build, Config
from collectors.config.parse import parse_config
from collectors.config.text import read_text
from collectors.detect.files import folder_files
from collectors.detect.guess import Guess, guess_config
from collectors.errors import ConfigError, suggestion


class FoundConfig(NamedTuple):
    config: Config
    text: str
    guess: Guess | None  # None: it was read from a file


def find_config(folder: Path, file: Path | None, only_tracked: bool = False) -> FoundConfig:
    """`file`, or else the folder's own, or else one that is worked out from its files."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder.")
    path = file or folder / CONFIG_FILE
    if file or os.path.lexists(path):
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        text = read_text(path)
        return FoundConfig(parse_config(text, str(path)), text, None)
    try:
        guess = guess_config(folder_files(folder, only_tracked))
    except ConfigError as error:
        raise ConfigError(f"There is no {CONFIG_FILE} in {folder}. {error}") from None
    return FoundConfig(parse_config(guess.text), guess.text, guess)


def chosen_builds(config: Config, names: Sequence[str]) -> list[Build]:
    """All of them, if none is named."""
    known = [build.name for build in config.builds]
    if unknown := next((name for name in names if name not in known), None):
        raise ConfigError(f'There is no build "{unknown}".{suggestion(unknown, known, cutoff=0)}')
    return [build for build in config.builds if not names or build.name in names]


def build_environment() -> dict[str, str]:
    """It is the user's own code on their own machine, so it gets their environment."""
    return {name: value for name, value in os.environ.items() if name not in (*REPOSITORY_VARIABLES, "PWD")}
