from datetime import datetime
from typing import Annotated

import msgspec

FORMAT = 1


class Table(msgspec.Struct):
    name: str
    columns: list[str]
    last_id: int = 0  # the highest ever given out, whose row may be gone while links to it live on


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    version: str
    made_at: datetime
    migrations: list[tuple[str, str]]
    tables: list[Table]
    keys: dict[str, str]  # only those of the home folder
    sample_secret: str  # one as it is stored, which shows whether a key is the right one


class MirrorHead(msgspec.Struct):
    """All of a mirror but its objects."""

    slug: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,64}\Z")]
    object_format: Annotated[str, msgspec.Meta(pattern=r"^sha[0-9]+\Z")]
    refs: bytes  # lines of a hash and a name; git's names need not be text
    shallow: str
