"""A container command that the operator names, in place of bubblewrap."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from collectors.errors import ConfigError, suggestion

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_KNOWN = ("workspace", "network", "name", "user", "gpu", "memory", "processes", "cache", "image")
_REQUIRED = ("workspace", "network")
# What an engine's client needs. Some engines pass their whole environment into the container.
_FOR_THE_ENGINE = re.compile(
    r"PATH|HOME|USER|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|(?:DOCKER|CONTAINERS?|CONTAINERD|APPTAINER)_\w+"
)


class Container(NamedTuple):
    run: tuple[str, ...]
    stop: tuple[str, ...]
    images: tuple[tuple[str, str], ...] = ()  # by name. The first serves a build that names none.

    @property
    def name(self) -> str:
        return Path(self.run[0]).name

    @property
    def mounts_cache(self) -> bool:
        return any("{cache}" in word for word in self.run)

    def image(self, name: str | None) -> str:
        images = dict(self.images)
        if name and name not in images:
            raise ConfigError(f'This worker has no image "{name}".{suggestion(name, images)}')
        return images[name] if name else next(iter(images.values()), "")

    def commands(self, values: Mapping[str, object]) -> tuple[list[str], list[str]]:
        """To run and to stop it. Filled in word by word, so that no value is ever read by a shell."""
        run, stop = (
            [_PLACEHOLDER.sub(lambda it: str(values[it[1]]), word) for word in words]
            for words in (self.run, self.stop)
        )
        return run, stop


def parse_container(run: str, stop: str = "", images: Sequence[str] = ()) -> Container:
    named = tuple((name, image or name) for name, _, image in (text.partition("=") for text in images))
    container = Container(_words("--container", run), _words("--container-stop", stop), named)
    if ("{image}" in run) != bool(images):
        raise ConfigError("--image and the placeholder {image} of --container go together.")
    for name in _REQUIRED:
        if f"{{{name}}}" not in run:
            raise ConfigError(f"--container must use {{{name}}}.")
    return container


def engine_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _FOR_THE_ENGINE.fullmatch(name)}


def _words(option: str, text: str) -> tuple[str, ...]:
    for name in _PLACEHOLDER.findall(text):
        if name not in _KNOWN:
            raise ConfigError(f"{option} has no placeholder {{{name}}}.{suggestion(name, _KNOWN)}")
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise ConfigError(f"{option} cannot be read: {str(error).lower()}.") from None
