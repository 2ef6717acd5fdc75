"""Read the metadata that Triton keeps beside each kernel. Its shared memory is dynamic, so no binary holds that."""

from pathlib import Path
from typing import Annotated

import msgspec

from collectors.kernels import Kernel

_SUFFIXES = (".cubin", ".hsaco")


class Metadata(msgspec.Struct):
    name: str
    shared: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
    num_warps: Annotated[int, msgspec.Meta(gt=0, le=1024)]

    def apply(self, kernel: Kernel) -> None:
        if kernel.symbol == self.name:
            kernel.dynamic_shared_bytes = self.shared
            kernel.required_block = kernel.required_block or (self.num_warps * (kernel.wavefront or 32), 1, 1)


def metadata_beside(path: Path) -> Metadata | None:
    """None where there is no such file, or it is some other program's."""
    if path.suffix not in _SUFFIXES or not (file := path.with_suffix(".json")).is_file():
        return None
    try:
        return msgspec.json.decode(file.read_bytes(), type=Metadata)
    except (OSError, msgspec.MsgspecError, UnicodeDecodeError):
        return None
