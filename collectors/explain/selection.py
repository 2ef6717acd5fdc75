"""Which kernel a user's word means, and which kernel of the base it was."""

from collectors.config.globs import name_matches
from collectors.errors import ConfigError, suggestion
from collectors.explain.built import Built
from collectors.grouping import group_by
from collectors.identity.matching import match_kernels
from collectors.identity.names import ANONYMOUS, bare_name, template_of
from collectors.kernels import Kernel

_MAX_NAMED = 8


def matching_keys(word: str, kernels: list[Kernel]) -> list[str]:
    """A key or a symbol; or else a glob on names; or else a name without its namespace and template arguments."""
    found = (
        [kernel for kernel in kernels if word in (kernel.key, kernel.symbol)]
        or [kernel for kernel in kernels if name_matches(word, kernel.name)]
        or [
            kernel
            for kernel in kernels
            if any(name_matches(word, name) for name in _short_names(kernel.name))
        ]
    )
    return list(dict.fromkeys(kernel.key for kernel in found))


def sole_key(word: str, keys: list[str]) -> str:
    if len(keys) > 1:
        more = ", and more" if len(keys) > _MAX_NAMED else ""
        raise ConfigError(
            f'"{word}" matches {len(keys)} kernels. Name one: {"; ".join(keys[:_MAX_NAMED])}{more}.'
        )
    return keys[0]


def no_such_kernel(word: str, kernels: list[Kernel]) -> ConfigError:
    names = {kernel.name for kernel in kernels if len(kernel.name) < 300}
    return ConfigError(f'There is no kernel "{word}".{suggestion(word, names, cutoff=0.3)}')


def key_in_base(key: str, base: Built, head: Built) -> str | None:
    """Return its counterpart; or else the one kernel that has gone, if this one alone has taken its place."""
    pairs = match_kernels(base.kernels, head.kernels)
    return (pairs | replaced(base.kernels, head.kernels, pairs)).get(key)


def replaced(base: list[Kernel], head: list[Kernel], pairs: dict[str, str]) -> dict[str, str]:
    """Pair each new kernel with the one of its template that has gone, where there is just one of each."""
    paired = set(pairs.values())
    gone = group_by({kernel.key: kernel for kernel in base if kernel.key not in paired}.values(), _stem)
    new = group_by({kernel.key: kernel for kernel in head if kernel.key not in pairs}.values(), _stem)
    return {
        own[0].key: gone[stem][0].key for stem, own in new.items() if len(own) == len(gone.get(stem, ())) == 1
    }


def _short_names(name: str) -> tuple[str, ...]:
    name = name.replace(ANONYMOUS, "")
    return template_of(name), bare_name(name), bare_name(name) + name[len(template_of(name)) :]


def _stem(kernel: Kernel) -> str:
    """`k<4>` becomes `k<8>`, and `k2` becomes `k3`."""
    return template_of(kernel.name).rstrip("0123456789")
