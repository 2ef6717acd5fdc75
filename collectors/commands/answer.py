"""Answer in JSON, after an error too."""

import contextlib
from collections.abc import Iterator

import msgspec

from collectors.commands.terminal import write_bytes
from collectors.errors import BoundwatchError

FORMAT = 1


def as_document(**fields: object) -> bytes:
    return msgspec.json.encode({"format": FORMAT, **fields}) + b"\n"


@contextlib.contextmanager
def errors_as_json(only_json: bool) -> Iterator[None]:
    try:
        yield
    except BoundwatchError as error:
        if only_json:
            write_bytes([as_document(status="error", errors=[str(error)])])
        raise
