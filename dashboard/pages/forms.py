from collections.abc import Callable

from django import forms

from collectors.errors import BoundwatchError


def submit(form: forms.Form, action: Callable[..., object]) -> bool:
    """Call the action with a valid form's fields. What it refuses is shown on the form, which keeps what was typed."""
    if not form.is_valid():
        return False
    try:
        action(**form.cleaned_data)
    except BoundwatchError as error:
        form.add_error(None, str(error))
    return not form.errors
