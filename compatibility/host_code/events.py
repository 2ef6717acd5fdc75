"""What running a function does, as far as launches go."""

from typing import NamedTuple

import msgspec

from collectors.facts.launch import Launch
from collectors.facts.launch_site import Place
from compatibility.host_code.values import CLEAN, Object, Taint


class Launched(msgspec.Struct, frozen=True):
    kernel: Object
    launch: Launch
    among: frozenset[Object] = frozenset()  # the kernels that a pointer may hold, if there are several


class AttributeSet(msgspec.Struct, frozen=True):
    """A call of cudaFuncSetAttribute. What is None is not known."""

    kernel: Object | None
    attribute: int | None
    value: int | None


class Stored(msgspec.Struct, frozen=True):
    """A global or a field now depends on the event's guard."""

    holder: Object


class Exposed(msgspec.Struct, frozen=True):
    """A function can now be called in ways that we do not see, since its address is taken."""

    function: Object


class CutShort(msgspec.Struct, frozen=True):
    """Constant arguments kept a call from some of the function's launches."""

    function: Object


class Constructed(msgspec.Struct, frozen=True):
    class_name: str


class CalledIndirectly(msgspec.Struct, frozen=True):
    """A call of we do not know what."""

    arguments: int


class Event(NamedTuple):
    what: Launched | AttributeSet | Stored | Exposed | CutShort | Constructed | CalledIndirectly
    guard: Taint = CLEAN
    places: tuple[Place, ...] = ()
