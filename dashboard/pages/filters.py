"""Template filters and tags."""

from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from collectors.output.columns import short_name
from collectors.output.labels import labels_of
from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.rules.tally import NO_VERDICT, coverage_text, has_no_verdict
from collectors.rules.unjudged import reason_text
from collectors.wording import shorten, with_commas
from dashboard.connections.links import source_link
from dashboard.jobs.patches import Patch
from dashboard.models.history import key_digest
from dashboard.models.projects import Commit
from dashboard.pages import repeats

register = template.Library()
register.filter("shorten", shorten)
register.filter("with_commas", with_commas)
register.filter("short_name", short_name)
register.filter("reason_text", reason_text)
register.filter("judged_of", coverage_text)

_STATUS_LABELS = {
    "pass": "Passed",
    "warn": "Warned",
    "fail": "Failed",
    "error": "Error",
    "pending": "Pending",
}


@register.filter
def status_label(status: str) -> str:
    return _STATUS_LABELS[status]


@register.filter
def status_pill(status: str) -> SafeString:
    return format_html('<span class="status {}">{}</span>', status, _STATUS_LABELS[status])


@register.filter
def verdict_pill(item: Any) -> SafeString:
    """For a commit, a run or a pull request. Where no kernel is judged, a pass does not read as one."""
    if has_no_verdict(item.status, item.kernels_judged):
        return format_html('<span class="status unjudged">{}</span>', NO_VERDICT)
    return status_pill(item.status)


@register.filter
def figure(value: int | None, absent: str = "unknown") -> str:
    return absent if value is None else f"{value:,}"


@register.filter
def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


@register.filter
def code_spans(text: str) -> SafeString:
    """Our own messages mark commands with backticks."""
    parts = str(text).split("`")
    spans = (format_html("<code>{}</code>" if n % 2 else "{}", it) for n, it in enumerate(parts))
    return SafeString("".join(spans)) if len(parts) % 2 else format_html("{}", text)


@register.simple_tag
def kernel_url(commit: Commit, build: str, key: str) -> str:
    path, query = _kernel_url_parts(commit.project.slug, commit.sha, build)
    return f"{path}{key_digest(key)}/?{query}"


@register.simple_tag
def kernel_link(
    commit: Commit,
    build: str,
    key: str,
    width: int = 100,
    among: dict[str, str] | None = None,
    branch: str = "",
) -> SafeString:
    """A name that had to be shortened gets a button that copies all of it. `among` are its list's labels."""
    shown = (among or {}).get(key) or short_name(key, width)
    url = kernel_url(commit, build, key) + (f"&{urlencode({'branch': branch})}" if branch else "")
    link = format_html('<a class="name" href="{}">{}</a>', url, shown)
    return link if shown == key else link + copy_button(key, "Copy the whole name")


@register.simple_tag
def copy_button(text: str, label: str = "Copy") -> SafeString:
    return format_html(
        ' <button type="button" class="copy" data-copy="{}" aria-label="{}">Copy</button>', exact(text), label
    )


@register.filter
def exact(text: str) -> SafeString:
    """An HTML parser would turn a bare carriage return into a line feed."""
    return SafeString(escape(text).replace("\r", "&#13;"))


@register.simple_tag
def labels(items: Iterable[object], field: str, width: int = 100) -> dict[str, str]:
    """Return a short name for the kernel in that field of each item, such that no two are alike."""
    return labels_of(map(attrgetter(field), items), width)


@register.filter
def label_of(among: dict[str, str], key: str) -> str:
    return among[key]


@register.simple_tag
def patch_url(patch: Patch) -> str:
    return reverse("patch", args=[patch.target.project.slug, patch.job.pk, patch.position + 1])


@register.simple_tag
def once() -> SafeString:
    """For a form that must not be acted on twice."""
    return format_html('<input type="hidden" name="{}" value="1">', repeats.FIELD)


@register.simple_tag(takes_context=True)
def other_choices(context: template.Context, *own: str) -> SafeString:
    """Hidden fields that keep the page's query, but for the fields that the form has itself."""
    kept = (item for item in context["request"].GET.items() if item[0] not in (*own, "page", "format"))
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', kept)


@register.simple_tag
def place(commit: Commit, source: str | None, line: int | None = None) -> SafeString:
    """A file and a line, linked to the forge where there is one."""
    text = f"{source}:{line}" if source and line else source or ""
    link = source_link(commit.project, commit.sha, source, line)
    return (
        format_html('<a class="path" href="{}">{}</a>', link, text)
        if link
        else format_html('<span class="path">{}</span>', text)
    )


@register.simple_tag
def gauge(point: KernelOnDevice) -> SafeString:
    """Its registers, out of those that its block allows."""
    if point.headroom is None:
        return format_html('<span class="gauge"></span> {}', point.registers)
    return format_html(
        '<svg class="gauge {}" aria-hidden="true"><rect width="100%" height="100%"/>'
        '<rect width="{}%" height="100%"/></svg> {} <span class="muted">of {}</span>',
        "fail" if point.registers > point.register_limit else "warn" if point.is_near_limit else "",
        point.used_percent,
        point.registers,
        point.register_limit,
    )


@lru_cache(maxsize=64)
def _kernel_url_parts(slug: str, sha: str, build: str) -> tuple[str, str]:
    return reverse("kernel", args=[slug, "0"]).removesuffix("0/"), urlencode({"build": build, "at": sha[:12]})
