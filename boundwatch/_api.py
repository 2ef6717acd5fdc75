import os
from collections.abc import Sequence
from pathlib import Path

from collectors import check as checking
from collectors import predict as predicting
from collectors.binaries import scan as scanning
from collectors.errors import BoundwatchError
from collectors.kernels import Kernel

_Path = str | os.PathLike[str]


def scan(*paths: _Path) -> list[Kernel]:
    """Return each compiled copy of each kernel in these files and folders.

    A file that cannot be read raises BoundwatchError.
    """
    found = scanning.scan([Path(path) for path in paths])
    if found.problems:
        raise BoundwatchError(" ".join(map(str, found.problems)))
    return found.kernels()


def predict(
    device: str, registers: int, block: int | Sequence[int] | str, **more: object
) -> predicting.Prediction:
    """Return whether the device would take this launch. `more` takes the other keys of `predict --batch`."""
    given = {"device": device, "registers": registers, "block": block, **more}
    question = {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}
    return predicting.predict(question, "predict")[0]


def check(
    folder: _Path = ".",
    *,
    base: str | None = None,
    config: _Path | None = None,
    builds: Sequence[str] = (),
    gpu: bool = True,
    simulate: bool = False,
    in_place: bool = False,
) -> checking.CheckResult:
    """Build, launch and judge a checkout, as `boundwatch check` does with the options of these names.

    A bad config or base raises BoundwatchError. A build that fails gives the status "error".
    """
    options = checking.CheckOptions(
        base=base,
        config=Path(config) if config else None,
        builds=builds,
        use_gpu=gpu,
        simulate=simulate,
        in_place=in_place,
    )
    return checking.check(Path(folder), options)
