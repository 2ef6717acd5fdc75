"""Ask a vendor's runtime for its first GPU. It runs as a process of its own, in the traced program's environment."""

import ctypes
import re
import subprocess
import sys
from collections.abc import Mapping

import msgspec

from collectors.processes import python_command
from collectors.report import Gpu

_TIMEOUT_SECONDS = 120
_TRIAL_BYTES = ctypes.c_size_t(4096)
_SM_COUNT, _MAJOR, _MINOR = 16, 75, 76


def ask_for_gpu(is_amd: bool, env: Mapping[str, str], *, must_work: bool = False) -> Gpu | None:
    """A GPU that hangs still gives its name, so `must_work` also has it fill a little memory."""
    command = [*python_command(__name__), "amd" if is_amd else "nvidia", *(["work"] if must_work else [])]
    child = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        answer, _ = child.communicate(timeout=_TIMEOUT_SECONDS)
        return msgspec.json.decode(answer.rpartition(b"\n")[2], type=Gpu)
    except (subprocess.TimeoutExpired, msgspec.DecodeError):
        return None
    finally:
        child.kill()  # and no wait: a process that is stuck in the driver cannot be reaped


def _nvidia(must_work: bool) -> Gpu | None:
    driver, name, uuid = (
        ctypes.CDLL("libcuda.so.1"),
        ctypes.create_string_buffer(256),
        ctypes.create_string_buffer(16),
    )
    memory, number = ctypes.c_size_t(), ctypes.c_int()

    def attribute(which: int) -> int:
        driver.cuDeviceGetAttribute(ctypes.byref(number), which, 0)
        return number.value

    if driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        return None
    context, address = ctypes.c_void_p(), ctypes.c_void_p()
    if must_work and (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemAlloc_v2(ctypes.byref(address), _TRIAL_BYTES)
        or driver.cuMemsetD8_v2(address, 1, _TRIAL_BYTES)
        or driver.cuCtxSynchronize()
    ):
        return None
    driver.cuDeviceTotalMem_v2(ctypes.byref(memory), 0)
    driver.cuDeviceGetUuid(uuid, 0)
    arch, sm_count = f"sm_{attribute(_MAJOR)}{attribute(_MINOR)}", attribute(_SM_COUNT)
    driver.cuDriverGetVersion(ctypes.byref(number))
    version = f"CUDA {number.value // 1000}.{number.value % 1000 // 10}"
    return Gpu(name.value.decode(errors="replace"), arch, sm_count, memory.value, version, uuid.raw.hex())


def _amd(must_work: bool) -> Gpu | None:
    for suffix in ("", ".7", ".6", ".5"):
        try:
            runtime = ctypes.CDLL(f"libamdhip64.so{suffix}")
        except OSError:
            continue
        # The struct changes with each release, but always begins with the name, and holds the target as text.
        properties = ctypes.create_string_buffer(16384)
        if runtime.hipGetDeviceProperties(properties, 0) or not (
            arch := re.search(rb"gfx\w+", properties.raw[256:])
        ):
            return None
        address = ctypes.c_void_p()
        if must_work and (
            runtime.hipMalloc(ctypes.byref(address), _TRIAL_BYTES)
            or runtime.hipMemset(address, 1, _TRIAL_BYTES)
            or runtime.hipDeviceSynchronize()
        ):
            return None
        return Gpu(
            properties.value.decode(errors="replace") or arch[0].decode(), arch[0].decode(), 0, 0, "HIP"
        )
    return None


if __name__ == "__main__":
    ask = _amd if sys.argv[1] == "amd" else _nvidia
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(ask("work" in sys.argv[2:])))
