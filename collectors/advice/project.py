"""A checkout's config, builds and base, taken exactly as `check` takes them."""

from pathlib import Path

from collectors import check
from collectors.config.model import Config
from collectors.config.parse import parse_config
from collectors.rules.assess import Assessment, assess

chosen_builds = check._chosen_builds
environment = check._environment


def config_of(folder: Path, file: Path | None) -> Config:
    return check._config_of(folder.resolve(), check.CheckOptions(config=file))[0]


def bases_of(folder: Path, options: check.CheckOptions) -> dict[str, Assessment]:
    """By build. A base that does not build is left out, and so excuses nothing."""
    result = check.check(folder, options) if options.base else check.CheckResult()
    reports = [it.base for it in result.builds if it.base]
    return {it.build: assess(it, parse_config(result.base_config_text)) for it in reports}
