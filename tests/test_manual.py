"""The manual stays in step with the code."""

import importlib
import re
from pathlib import Path

import click
import pytest

from collectors.config.rule_catalogue import RULES
from dashboard.base.retention_policy import Policy
from manage import COMMANDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

_SOURCES = ("collectors", "workers", "dashboard", "deploy", ".ci", "action.yml", "manage.py")
_NO_VARIABLES = {"BOUNDWATCH_LIMITS_H"}  # an include guard


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    found = []
    for heading in re.findall(r"(?m)^#+ (.+)", prose(page)):
        stem = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        found.append(next(it for it in (stem, *(f"{stem}-{n}" for n in range(1, 99))) if it not in found))
    return found


def links(page):
    """Each relative one, as its file and its anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if not re.match(r"[a-z]+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def commands(name):
    """With its subcommands, each under its whole name."""
    command = importlib.import_module(COMMANDS[name][0]).command
    return {name: command} | {f"{name} {it}": sub for it, sub in getattr(command, "commands", {}).items()}


def options(name):
    every = (it for command in commands(name).values() for it in command.params)
    return [it for it in every if isinstance(it, click.Option) and not it.hidden]


def variables_in(text):
    """Not the stem of a name that the code puts together."""
    return set(re.findall(r"\bBOUNDWATCH_[A-Z0-9_]*[A-Z0-9]\b", text))


def variables_of_the_source():
    files = (it for name in _SOURCES for it in (ROOT / name, *(ROOT / name).rglob("*")))
    texts = (it.read_text(errors="replace") for it in files if it.is_file() and it.suffix != ".pyc")
    written = set().union(*map(variables_in, texts)) - _NO_VARIABLES
    of_options = {it.envvar for name in COMMANDS for it in options(name) if it.envvar}
    return written | of_options | {f"BOUNDWATCH_KEEP_{it.upper()}_DAYS" for it in Policy._fields}


@pytest.mark.parametrize("page", PAGES, ids=lambda it: str(it.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{file}#{anchor}".rstrip("#")
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(DOCS.glob("*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_every_rule_has_its_page_and_the_index_leads_to_it():
    pages = set((DOCS / "rules").glob("*.md"))
    assert {it.stem for it in pages} == set(RULES)
    assert pages <= {file for file, _ in links(DOCS / "rules.md")}


@pytest.mark.parametrize("name", RULES)
def test_a_rules_page_gives_its_severity_then_a_message_and_its_fixes(name):
    page, rule = DOCS / "rules" / f"{name}.md", RULES[name]
    _, lead, example, *_ = page.read_text().split("\n\n")
    assert lead.startswith({"fail": "Fails.", "warn": "Warns."}[rule.severity])
    assert ("`ceiling`" in lead) == bool(rule.figure)
    assert example.startswith("```text")
    assert anchors(page) == [name, "fixes"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_described_with_its_options(name):
    text = (DOCS / "commands.md").read_text()
    sections = [it for it in re.split(r"(?m)^(?=## |\| `boundwatch )", text)[1:] if is_about(it, name)]
    described = "\n".join(sections)
    assert sections
    assert [it for it in commands(name) if it not in described] == []
    flags = {flag for it in options(name) for flag in (*it.opts, *it.secondary_opts) if flag.startswith("--")}
    assert flags - set(re.findall(r"--[a-z-]+", described)) == set()


def is_about(section, name):
    """A section starts with a heading that names its commands, or is one command's row of a table."""
    first = section.partition("\n")[0]
    return name in (re.split(r"[ ,]", first) if first.startswith("#") else re.split(r"[ `]", first)[3:4])


def test_the_variables_in_the_manual_are_those_that_the_source_reads():
    assert variables_in((DOCS / "environment.md").read_text()) == variables_of_the_source()


def test_the_architecture_names_every_package():
    text = (DOCS / "architecture.md").read_text()
    folders = [it.parent for top in ("collectors", "dashboard") for it in ROOT.glob(f"{top}/*/__init__.py")]
    assert [str(it.relative_to(ROOT)) for it in folders if f"`{it.name}/`" not in text] == []
