"""What globals and fields hold for a function that did not write them itself.

In which order a program calls its entry points is not known, so all that any of them stores counts.
"""

from typing import NamedTuple

from collectors.launches.host_code.values import Name


class Holder(NamedTuple):
    """A global, or a part of one; a field, in any object; or what one of those points to."""

    variable: Name | None
    field: str | None
    is_behind: bool = False


class Stored(NamedTuple):
    value: int | None  # None: not a constant
    is_from_device: bool
    owner: str | None  # the struct, which tells apart fields of one name
    writer: Name
    is_skipped: bool = False  # this device does not take the branch that would store it


class Held(NamedTuple):
    value: int | None  # the only one that is ever stored
    is_from_device: bool
    owners: tuple[str | None, ...]  # the structs whose field of that name it is


Stores = dict[Holder, set[Stored]]
Holders = dict[Holder, Held]

ANY_FIELD = "*"


def held(stores: set[Stored], are_all_seen: bool) -> Held | None:
    """None if it may as well be an input."""
    makers = {it.writer for it in stores if it.is_from_device and not it.is_skipped}
    stores = {it for it in stores if not it.is_skipped or it.writer not in makers}
    values, owners = {it.value for it in stores}, {it.owner for it in stores}
    is_from_device = any(it.is_from_device for it in stores)
    if is_from_device:  # a constructor may clear it first
        values -= {it.value for it in stores if not it.is_from_device and it.value in (0, -1)} - {
            it.value for it in stores if it.is_from_device
        }
    value = values.pop() if are_all_seen and len(values) == 1 and len(owners) == 1 else None
    owners = {it.owner for it in stores if it.is_from_device} or owners
    is_known = is_from_device or value is not None
    return Held(value, is_from_device, tuple(sorted(owners, key=str))) if is_known else None


def applies(known: Held | None, owner: str | None) -> bool:
    """Whether what is known of a field may hold for one of its name that is read through that struct."""
    return known is not None and any(_may_be_one_struct(own, owner) for own in known.owners)


def _may_be_one_struct(owner: str | None, other: str | None) -> bool:
    """An owner that starts with a dot is only the field that holds the struct."""
    return not owner or not other or owner.startswith(".") or other.startswith(".") or owner == other
