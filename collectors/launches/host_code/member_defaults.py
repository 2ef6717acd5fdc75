"""The default of a constant member whose class the build never constructs. Only the source has that."""

import re
from pathlib import Path

from collectors.paths import files_under

MemberDefault = tuple[str, str, int | None]  # a class, its member, and the value

_SUFFIXES = (".cu", ".cuh", ".h", ".hh", ".hpp", ".cpp", ".cc", ".cxx")
_MAX_FILE_BYTES = 1 << 20
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def member_default(top: Path, owner: str, field: str) -> int | None:
    """From such as `struct Solver { const int threads = 512; }`, if all that declare it agree."""
    start = re.compile(rf"\b(?:struct|class)\s+{re.escape(owner)}\b[^;{{}}()]*\{{")
    member = re.compile(rf"\bconst\s+[\w: ]+\s{re.escape(field)}\s*(?:=|\{{)\s*([1-9]\d*)[uUlL]*\s*\}}?\s*;")
    found: set[int | None] = set()
    for path in (top / name for name in files_under(top) if name.endswith(_SUFFIXES)):
        if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
            continue
        if owner in (text := path.read_text(errors="replace")):
            text = _COMMENT.sub(" ", text)
            for opening in start.finditer(text):
                own = [
                    it
                    for it in member.finditer(text, opening.end())
                    if _is_member(text[opening.end() : it.start()])
                ]
                found.add(int(own[0][1]) if own else None)
    return found.pop() if len(found) == 1 else None


def _is_member(before: str) -> bool:
    """Whether what follows this part of a class's body is neither within a method nor past the class."""
    depth = 0
    for brace in re.findall("[{}]", before):
        if (depth := depth + (1 if brace == "{" else -1)) < 0:
            return False
    return not depth
