"""Keep what Boundwatch itself has worked out, by all that it follows from."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from collectors.builds.cache import Cache, key_of

_T = TypeVar("_T")


def remembered(cache: Cache | None, inputs: object, kind: type[_T], compute: Callable[[], _T]) -> _T:
    if (value := recall(cache, inputs, kind)) is None:
        value = compute()
        keep(cache, inputs, value)
    return value


def recall(cache: Cache | None, inputs: object, kind: type[_T]) -> _T | None:
    """`inputs` is anything that msgspec can encode."""
    if cache and (content := cache.get(_key(inputs))):
        with contextlib.suppress(msgspec.MsgspecError):
            return msgspec.msgpack.decode(content, type=kind)
    return None


def keep(cache: Cache | None, inputs: object, value: Any) -> None:
    if cache and cache.writes:
        with contextlib.suppress(OverflowError, UnicodeError):  # a number or a name that msgpack cannot hold
            cache.put(_key(inputs), msgspec.msgpack.encode(value))


def _key(inputs: object) -> str:
    return key_of(own_digest(), msgspec.to_builtins(inputs, builtin_types=[bytes], order="deterministic"))


@functools.cache
def own_digest(folder: Path = Path(__file__).parents[1]) -> str:
    """Of Boundwatch's code in the folder. Another Boundwatch may read the same file in another way."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".py", ".toml", ".c"):
            digest.update(path.read_bytes())
    return digest.hexdigest()
