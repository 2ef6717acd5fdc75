"""A build as it was worked out, and its text in TOML."""

import re
import textwrap

import msgspec

_WIDTH = 100
_ESCAPES = {'"': '\\"', "\\": "\\\\"}
_HEADER = "Worked out from the project's files. Edit it freely, and try it with `boundwatch check`."
_DEVICES = (
    "Each binary is judged on the architectures that it holds. List the GPUs that you ship to, and one "
    "that cannot load it fails too. `boundwatch devices` has their names."
)
_RUN = (
    "The project's own program or tests. Where there is a GPU, its launches are traced. With `simulate`, it is "
    "also run as each device that the node lacks, which needs no GPU."
)
_ARCHITECTURES = "These are set at the compiler, in place of any that the project or the node would choose."
_CUDA = 'A version such as "12.9", or a list to compare. "auto" is the node\'s, with the libraries that are included.'
_SETUP = "Installed once, and cached. If that fails, the build is tried with what the node has."
_TEST_SECONDS = 300
_TESTS = (
    f"The project's own tests. They are simulated as each device that the node lacks, for at most {_TEST_SECONDS} "
    "seconds each. Where there is a GPU, they are run on it once, and traced."
)

BUILD_FOLDER = "boundwatch-build"
JOBS = '-j"$(nproc)"'


class Draft(msgspec.Struct, kw_only=True):
    kind: str  # such as "CMake"
    name: str | None = None
    reasons: list[str] = []  # each becomes a comment
    command: str | None = None
    sources: list[str] = []
    flags: list[str] = []
    devices: list[str] = []
    env: dict[str, str] = {}
    run: str = "./your-program"
    has_tests: bool = False  # then `run` runs them; otherwise it is only a suggestion
    tests_may_compile: bool = False  # so two devices cannot run them in one folder at once
    is_amd: bool = False
    folder: str = ""
    configure: str | None = None
    architectures: list[str] = []
    cuda: str | None = None
    pip: list[str] = []
    conda: list[str] = []


def as_toml(drafts: list[Draft]) -> str:
    return "\n".join([*_comment(_HEADER), *(line for draft in drafts for line in _table(draft))]) + "\n"


def quoted(text: str) -> str:
    """A TOML string, in the form that needs the fewest escapes."""
    if text.replace("\n", "").isprintable() and "\n" in text and "'''" not in text:
        return f"'''\n{text}\n'''"
    if text.isprintable() and '"' in text and "'" not in text:
        return f"'{text}'"
    text = re.sub("[\ud800-\udfff]", "?", text)
    characters = (_ESCAPES.get(it, it) if it.isprintable() else f"\\U{ord(it):08X}" for it in text)
    return f'"{"".join(characters)}"'


def shown(text: str) -> str:
    """For a comment or a message, which a line break would end."""
    return "".join(character if character.isprintable() else "?" for character in text)


def name_for(folder: str) -> str:
    """A build's name. Its end tells the most."""
    return re.sub(r"[^A-Za-z0-9_.+]+", "-", folder)[-40:].strip("-.+") or "default"


def _table(draft: Draft) -> list[str]:
    lines = ["", "[[build]]"]
    if draft.name:
        lines.append(f"name = {quoted(draft.name)}")
    lines += [line for reason in draft.reasons for line in _comment(reason)]
    for key, text in (("folder", draft.folder), ("configure", draft.configure), ("command", draft.command)):
        lines += [f"{key} = {quoted(text)}"] if text else []
    for key, values in (("sources", draft.sources), ("flags", draft.flags)):
        lines += [_array(key, values)] if values else []
    if draft.env:
        pairs = ", ".join(f"{name} = {quoted(value)}" for name, value in draft.env.items())
        lines.append(f"env = {{ {pairs} }}")
    if draft.architectures:
        lines += ["", *_comment(_ARCHITECTURES), _array("architectures", draft.architectures)]
    if draft.cuda:
        lines += ["", *_comment(_CUDA), f"cuda = {quoted(draft.cuda)}"]
    if draft.pip or draft.conda:
        packages = {"setup.conda": draft.conda, "setup.pip": draft.pip}
        lines += [
            "",
            *_comment(_SETUP),
            *(_array(key, list(dict.fromkeys(own))) for key, own in packages.items() if own),
        ]
        lines.append("setup.optional = true")
    if draft.devices:
        lines += ["", *_comment("The GPUs to compile for and to judge on. `boundwatch devices` lists more.")]
        lines.append(_array("devices", draft.devices))
    else:
        example = ["gfx90a"] if draft.is_amd else ["h100", "RTX 4090"]
        lines += ["", *_comment(_DEVICES), f"# {_array('devices', example)}"]
    if not draft.has_tests:
        return [*lines, "", *_comment(_RUN), f"# run = {quoted(shown(draft.run))}", "# simulate = true"]
    settings = ["simulate = true", f"simulate_timeout = {_TEST_SECONDS}", "timed_runs = 0"]
    settings += ["simulate_jobs = 1"] if draft.tests_may_compile else []
    return [*lines, "", *_comment(_TESTS), f"run = {quoted(draft.run)}", *settings]


def _array(key: str, values: list[str]) -> str:
    line = f"{key} = [{', '.join(map(quoted, values))}]"
    return (
        line
        if len(line) <= _WIDTH
        else f"{key} = [\n{''.join(f'    {quoted(it)},{chr(10)}' for it in values)}]"
    )


def _comment(text: str) -> list[str]:
    lines = textwrap.wrap(shown(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]
