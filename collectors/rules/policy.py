"""The user's say over findings: `ignore`, `[severity]` and waivers."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

import msgspec

from collectors.config.model import ANY_RULE, CONFIG_FILE, Config, Scope, Waiver
from collectors.config.rule_catalogue import RULES
from collectors.errors import ConfigError, suggestion
from collectors.hardware.devices import Device, find_device
from collectors.rules.findings import Finding


class Policy:
    def __init__(self, config: Config, build: str) -> None:
        self._config, self._build = config, build
        self.used_waivers: set[str] = set()

    def apply(self, finding: Finding) -> Finding | None:
        """The finding as the user wants it, or None if they do not want it."""
        severity = self._config.severities.get(finding.rule, finding.severity)
        if finding.kernel and self._config.ignores(finding.kernel):
            return None
        waivers = [waiver for waiver in self._config.waivers if self._matches(waiver, finding)]
        self.used_waivers.update(waiver.scope.label for waiver in waivers)
        if severity == "off":
            return None
        # Setting a rule to what it already is must not turn a doubt into a failure.
        severity = "warn" if finding.is_doubtful else severity
        finding = msgspec.structs.replace(finding, severity=severity, build=self._build)
        for waiver in waivers:
            if waiver.ceiling is None or (finding.value or 0) <= waiver.ceiling:
                finding.waived = waiver.reason
                return finding
        if waivers:
            ceiling = max(waiver.ceiling or 0 for waiver in waivers)
            finding.message += f" Its waiver accepts up to {ceiling:,} {RULES[finding.rule].figure}."
        return finding

    def _matches(self, waiver: Waiver, finding: Finding) -> bool:
        if waiver.rule not in (finding.rule, ANY_RULE):
            return False
        source = finding.launch_source or ""
        # A tuner makes the same trials whether it is traced or simulated.
        is_traced_too = waiver.launch_source == "trace" and "simulation" in source
        if waiver.launch_source and waiver.launch_source not in source and not is_traced_too:
            return False
        if waiver.artifact and not fnmatchcase(finding.artifact or "", waiver.artifact):
            return False
        device = self._device(finding.device) if waiver.scope.devices else None
        return waiver.scope.covers(self._build, finding.kernel or "", device)

    def _device(self, name: str | None) -> Device | None:
        try:
            return find_device(name, self._config.devices) if name else None
        except ConfigError:
            return None


def unused_entries(config: Config, used: set[str], kernel_names: Iterable[str] = ()) -> list[Finding]:
    """Entries of the config that did nothing in any build. `used` must come from all of its builds."""
    names = set(kernel_names)
    findings = []
    for rule, scope, message in _unused(config, used):
        severity = config.severities.get(rule, RULES[rule].severity)
        if rule == "unmatched-glob":
            message += suggestion(scope.kernel, (name for name in names if len(name) < 300), cutoff=0.6)
        if severity != "off":
            key = f"{scope.label.split()[0]} {scope.kernel}"
            findings.append(
                Finding(rule, severity, None, None, "predicted", message, key=key, source=CONFIG_FILE)
            )
    return findings


def _unused(config: Config, used: set[str]) -> Iterator[tuple[str, Scope, str]]:
    for scope in config.scopes:
        if scope.label not in used:
            where = " on the builds and devices that it names" if scope.builds or scope.devices else ""
            yield "unmatched-glob", scope, f'{scope.label}: "{scope.kernel}" matches no kernel{where}.'
    for entry in config.inputs:
        if entry.scope.label not in used:
            message = (
                f'no launch of "{entry.scope.kernel}" is known to depend on an input named {entry.name}.'
            )
            yield "unmatched-glob", entry.scope, f"{entry.scope.label}: {message}"
    for waiver in config.waivers:
        if waiver.scope.label not in used:
            subject = waiver.artifact or waiver.scope.kernel
            rule = "such" if waiver.rule == ANY_RULE else waiver.rule
            message = f'{waiver.scope.label}: "{subject}" has no {rule} finding. Remove the waiver.'
            yield "unused-waiver", waiver.scope, message
