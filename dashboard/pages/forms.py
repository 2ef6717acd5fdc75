"""Forms: showing a refusal on one, and editing what somebody else may be editing too."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms
from django.http import HttpResponse

from collectors.errors import BoundwatchError
from collectors.wording import shorten
from dashboard.pages.guards import Visit


def submit(form: forms.Form, action: Callable[..., object]) -> bool:
    """Call the action with a valid form's fields. What it refuses is shown on the form, which keeps what was typed."""
    if not form.is_valid():
        return False
    try:
        action(**form.cleaned_data)
    except BoundwatchError as error:
        form.add_error(None, str(error))
    return not form.errors


class EditForm(forms.Form):
    """A form over stored values. It carries a digest of each as its page showed it.

    So a field that its user left alone keeps what is stored now, however old the page. One that both they and
    somebody else have changed is refused once, with the other's value.
    """

    def __init__(self, visit: Visit, stored: Mapping[str, object], disabled: Iterable[str] = ()) -> None:
        posted = visit.request.POST.copy() if visit.request.method == "POST" else None
        super().__init__(posted, initial=dict(stored))
        for name in disabled:
            self.fields[name].disabled = True
        now = {name: _digest(value) for name, value in stored.items()}
        self.shown = " ".join(f"{name}:{digest}" for name, digest in now.items())
        self._edited: list[str] = []
        self._conflicts: list[str] = []
        self._overtaken: list[str] = []  # by a newer save, and left alone here
        if posted is None:
            return
        shown = now | dict(entry.partition(":")[::2] for entry in posted.get("shown", "").split())
        for name, field in self.fields.items():
            sent = _digest(self[name].data)
            if name not in stored:  # a secret, which is never shown
                self._edited += [name] * bool(self[name].data)
            elif field.disabled or sent in (shown[name], now[name]):
                self._overtaken += [name] * (shown[name] != now[name] != sent)
                posted[name] = _text(stored[name])
            else:
                (self._edited if shown[name] == now[name] else self._conflicts).append(name)

    def clean(self) -> None:
        for name in self._conflicts:
            value = self.initial[name]
            text = (
                ("on" if value else "off") if isinstance(value, bool) else f"“{shorten(_text(value), 300)}”"
            )
            self.add_error(
                name,
                forms.ValidationError(
                    f"Somebody changed this to {text} after you opened the page, so nothing was saved. "
                    "Save again to replace their value with yours.",
                    code="conflict",
                ),
            )

    @property
    def status(self) -> int:
        return 409 if self._conflicts else 400 if self.errors else 200

    def save(self, action: Callable[..., object]) -> bool:
        """As `submit`, with only the fields that its user changed."""
        return submit(self, lambda **values: action(**{name: values[name] for name in self._edited}))

    def outcome(
        self, visit: Visit, url: str, note: str = "", changed: Iterable[str] | None = None
    ) -> HttpResponse:
        """Say what was saved. `changed` are the fields that really differ, where the action knows better."""
        saved = self._labels(self._edited if changed is None else changed)
        newer = self._labels(self._overtaken)
        kept = newer and f"Somebody changed {newer} after you opened the page, and that stays."
        if saved:
            return visit.done(" ".join(filter(None, (f"Saved {saved}.", note, kept))), url)
        return visit.unchanged(f"There was no change to save. {kept}".strip(), url)

    def _labels(self, names: Iterable[str]) -> str:
        return ", ".join(f"“{self[name].label}”" for name in names)


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _digest(value: object) -> str:
    """Browsers change the ends of lines, and the space around a text."""
    text = _text(value).replace("\r\n", "\n").replace("\r", "\n").strip()
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
