"""Write the call that raises a kernel's limit on dynamic shared memory."""

import re
from collections.abc import Iterator

from collectors.config.model import CONFIG_FILE, Config, DeclaredLaunch
from collectors.config.parse import parse_config
from collectors.errors import ConfigError
from collectors.facts.launch_site import Place
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.identity.names import ANONYMOUS
from collectors.source.checkout import Sources
from collectors.source.edits import Edit, NoEdit, line_above
from collectors.source.tokens import Token, after_group, spelled, split_list

_COMMENT = f"// Above {DEFAULT_SHARED_BYTES // 1024} KiB of shared memory, a launch is refused without this."


def opt_in_call(kernel: str, size: int | str) -> str:
    return f"cudaFuncSetAttribute({kernel.replace(ANONYMOUS, '')}, cudaFuncAttributeMaxDynamicSharedMemorySize, {size})"


def call_edits(place: Place, name: str, size: int, sources: Sources) -> list[Edit]:
    """Just above the launch, in that launch's own words, so that it follows a later change of size."""
    if not (file := sources.file(place.source)):
        raise NoEdit(f"Its launch at {place} is not in the checkout.")
    tokens, span = file.tokens, file.span_of(place.line)
    for first, chevron, last in _launches(tokens):
        if tokens[first].start > span.stop or tokens[last].end < span.start:
            continue
        callee, arguments = tokens[first:chevron], split_list(tokens[chevron + 3 : last])
        words = [it.text for it in callee]
        own = spelled(arguments[2]) if len(arguments) > 2 else ""
        # An expression is now worked out twice, which only a call or an increment could notice.
        is_pure = own and not re.search(r"\+\+|--|(?<![=!<>])=(?!=)|\b(?!sizeof\b)\w+ ?\(", own)
        call = opt_in_call(
            name if "<" in name and "<" not in words else spelled(callee), own if is_pure else size
        )
        edit = line_above(file, tokens[first].start, f"{call};  {_COMMENT}")
        if edit and tokens[first - 1].text in (";", "{", "}"):
            return [edit]
    raise NoEdit(f"Its launch at {place} is no plain <<<...>>> statement on a line of its own.")


def _launches(tokens: list[Token]) -> Iterator[tuple[int, int, int]]:
    """For each: where its kernel's name starts, its `<<<`, and its `>>>`."""
    texts = [it.text for it in tokens]
    for chevron in (n for n, text in enumerate(texts) if text == "<" and texts[n : n + 3] == ["<"] * 3):
        first, depth = chevron, 0
        while first and (depth or texts[first - 1] in (">", "::") or _continues_name(tokens, first, chevron)):
            first -= 1
            depth += (texts[first] == ">") - (texts[first] == "<")
        last = chevron + 3
        while last < len(texts) - 1 and texts[last : last + 3] != [">"] * 3:
            last = after_group(tokens, last)
        yield first, chevron, min(last, len(texts) - 1)


def _continues_name(tokens: list[Token], first: int, chevron: int) -> bool:
    return tokens[first - 1].is_name and (first == chevron or tokens[first].text in ("::", "<"))


def config_edits(entries: list[DeclaredLaunch], config: Config, folder: str, sources: Sources) -> list[Edit]:
    """A launch in the config that says `opt_in = false` would go on failing."""
    if not entries:
        return []
    file = sources.file(f"{folder}/{CONFIG_FILE}")
    tables = re.finditer(
        r"(?ms)^[ \t]*\[\[[ \t]*launch[ \t]*\]\].*?(?=^[ \t]*\[|\Z)", file.text if file else ""
    )
    edits = [
        Edit(file.path, table.start() + match.start(1), table.start() + match.end(1), "true")
        for table, entry in zip(tables, config.launches, strict=False)
        if file
        and entry in entries
        and (match := re.search(r"(?m)^[ \t]*opt_in[ \t]*=[ \t]*(false)", table[0]))
    ]
    try:
        if file and len(edits) == len(entries) and parse_config(file.text).launches == config.launches:
            return edits
    except ConfigError:
        pass
    raise NoEdit(f"{entries[0].scope.label} of the config must also say `opt_in = true`.")
