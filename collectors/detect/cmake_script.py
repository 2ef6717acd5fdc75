"""Read a project's CMake files into commands, each with the conditions that lead to it."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from collectors.detect.files import Files

_MAX_FILES = 500
_MAX_DEPTH = 32
_TOKEN = re.compile(r'#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*|"(?:[^"\\]|\\.)*+"?|[()]|(?:[^\s()#"\\]|\\.)++', re.S)
_HERE = re.compile(r"^\$\{CMAKE_CURRENT_(?:SOURCE|LIST)_DIR\}/")
_TOP = re.compile(r"^\$\{(?:CMAKE|PROJECT)_SOURCE_DIR\}/")


class Condition(NamedTuple):
    words: tuple[str, ...]
    holds: bool  # false in the branches that follow it


class Command(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    file: str
    conditions: tuple[Condition, ...]
    is_reached: bool  # false where only a computed path could lead to its file
    line: int = 0


def terms_of(condition: Condition) -> list[list[str]]:
    """Its alternatives, each as the terms that must all hold. `${X}` reads as `X`."""
    text = re.sub(r"\$\{(\w+)\}", r"\1", " ".join(condition.words))
    return [alternative.split(" AND ") for alternative in text.split(" OR ")]


def read_commands(files: Files) -> list[Command]:
    seen: set[str] = set()
    commands = list(_walk(files, "CMakeLists.txt", (), True, seen, 0))
    for path in files.own:
        if path.endswith((".cmake", "/CMakeLists.txt")):
            commands += _walk(files, path, (), False, seen, 0)
    return commands


def _walk(
    files: Files, path: str, outer: tuple[Condition, ...], is_reached: bool, seen: set[str], depth: int
) -> Iterator[Command]:
    if path in seen or len(seen) >= _MAX_FILES or depth > _MAX_DEPTH:
        return
    seen.add(path)
    blocks: list[list[Condition]] = []
    conditions = outer
    for name, arguments, line in _parse(files.text(path)):
        if name == "if":
            blocks.append([Condition(arguments, True)])
        elif name in ("elseif", "else") and blocks:
            blocks[-1] = [it._replace(holds=False) for it in blocks[-1][-_MAX_DEPTH:]]
            blocks[-1] += [Condition(arguments, True)] if name == "elseif" else []
        elif name == "endif":
            del blocks[-1:]
        else:
            yield Command(name, arguments, path, conditions, is_reached, line)
            if arguments and (child := _child(files, path, name, arguments[0])):
                yield from _walk(files, child, conditions, is_reached, seen, depth + 1)
            continue
        conditions = (*outer, *(it for block in blocks[:_MAX_DEPTH] for it in block))


def _child(files: Files, parent: str, command: str, argument: str) -> str | None:
    if command not in ("add_subdirectory", "include"):
        return None
    start = "" if _TOP.match(argument) else posixpath.dirname(parent)
    path = posixpath.join(start, _HERE.sub("", _TOP.sub("", argument)))
    choices = [path, f"cmake/{argument}.cmake"] if command == "include" else [f"{path}/CMakeLists.txt"]
    return next((it for it in map(posixpath.normpath, choices) if it in files), None)


@lru_cache(maxsize=256)
def _parse(text: str) -> list[tuple[str, tuple[str, ...], int]]:
    commands = []
    name, depth, line, position = "", 0, 1, 0
    arguments: list[str] = []
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "(":
            depth += 1
        elif token == ")":
            if depth == 1:
                commands.append((name.lower(), tuple(arguments), line))
                arguments = []
            depth = max(0, depth - 1)
        elif token.startswith("#"):
            continue
        elif depth:
            arguments.append(token.strip('"'))
        else:
            name, line, position = token, line + text.count("\n", position, match.start()), match.start()
    return commands
