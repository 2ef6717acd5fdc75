"""What a worker and the dashboard send each other over HTTP."""

from operator import attrgetter
from typing import Annotated, Literal, TypeVar

import msgspec
import zstandard

from collectors.errors import ConfigError
from collectors.explain.model import Wanted
from collectors.report import REPORT_FORMAT, Gpu, Report, Tool

ATTEMPT_HEADER = "Boundwatch-Attempt"
NEXT_HEARTBEAT_HEADER = (
    "Boundwatch-Next-Heartbeat"  # in seconds. A site that sends it takes one for a hello too.
)
RESPOND_ASYNC = (
    "respond-async"  # as a `Prefer` header: answer once the report is stored, and judge it afterwards
)
MAX_UPLOAD_BYTES = 256 << 20  # compressed
MAX_REPORT_BYTES = 2048 << 20
PROTOCOL = 2
OLDEST_PROTOCOL = 1  # such a worker says nothing of itself, and only measures
PRESENCE_SECONDS = 20  # an idle worker makes itself heard at least this often
LOG_TAIL_CHARACTERS = 32_000

Task = Literal["measure", "advise", "tune", "explain"]
_FIGURES = attrgetter("wavefront", "registers", "shared_bytes", "stack_bytes", "launch_bound", "spill_bytes")
_T = TypeVar("_T")


class ClaimRequest(msgspec.Struct):
    """A worker's description of itself. It goes with each claim, and alone to say that the worker is there."""

    worker: Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]{1,200}$")]
    queues: list[Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,64}$")]]
    protocol: int = OLDEST_PROTOCOL
    version: str = ""
    sandbox: str = ""  # what isolates its builds; empty if nothing does
    gpus: list[Gpu] = []
    tools: list[Tool] = []
    trouble: str = ""  # why it takes no jobs for now, such as a full disk
    config_format: int = 1  # the newest that it reads
    project_ids: list[int] | None = None  # those that its token is limited to; the site fills it in
    has_stopped: bool = False  # its last word, as it shuts down
    images: list[str] = []  # the names by which a build may ask for a container's image
    can_explain: bool = False

    @property
    def can_tune(self) -> bool:
        """Only NVIDIA's kernels are timed."""
        return any(gpu.arch.startswith("sm_") for gpu in self.gpus)


class Claim(msgspec.Struct):
    job: int
    attempt: str  # a token: only its holder can touch the job
    lease_seconds: float
    project: str
    sha: str
    build: str
    config: str
    task: Task = "measure"
    kernel: str = ""  # the key of the kernel to tune
    is_trusted: bool = True  # if not, it is a fork's code, which only a sandbox may run
    allow_network: bool = True
    project_id: int = 0
    is_clean: bool = False  # take nothing from the cache
    wanted: list[Wanted] = []  # the kernels to explain


class Heartbeat(msgspec.Struct):
    log_tail: str = ""  # empty if it has not changed


class Upload(msgspec.Struct):
    report: Report  # for any task but measuring, it holds only the build's name and any error
    log: str
    result: msgspec.Raw = msgspec.Raw(b"null")  # the advice, the tuning or the explanations


def encode_upload(upload: Upload) -> bytes:
    return pack(upload)


def decode_upload(body: bytes) -> Upload:
    upload = unpack(body, Upload)
    check_report(upload.report)
    return upload


def pack(message: object) -> bytes:
    return zstandard.compress(msgspec.json.encode(message))


def unpack(body: bytes, kind: type[_T]) -> _T:
    try:
        with zstandard.ZstdDecompressor().stream_reader(body) as reader:
            text = bytearray()
            while len(text) <= MAX_REPORT_BYTES and (chunk := reader.read(1 << 20)):
                text += chunk
        if len(text) > MAX_REPORT_BYTES:
            raise ConfigError(f"The report is larger than {MAX_REPORT_BYTES >> 20} MiB.")
        return decode_json(text, kind)
    except (zstandard.ZstdError, msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigError(f"The report cannot be read: {error}.") from None


def decode_json(text: bytes | bytearray, kind: type[_T]) -> _T:
    """PostgreSQL cannot store a NUL, and a corrupt name in a binary can hold one."""
    if b"\\u0000" in text:
        text = text.replace(b"\\\\", b"\\u005c").replace(b"\\u0000", b"?")
    return msgspec.json.decode(text, type=kind)


def check_report(report: Report) -> None:
    """The report comes out of a sandbox in which other people's code ran."""
    if report.format != REPORT_FORMAT:
        raise ConfigError(f"The report has format {report.format}, and this site reads {REPORT_FORMAT}.")
    if any(not 0 <= outcome.kernel < len(report.kernels) for outcome in report.outcomes):
        raise ConfigError("The report has an outcome for a kernel that it does not list.")
    observed = report.seen_launches
    indexes = [index for it in report.sites for index in it.kernels] + [
        index for it in observed for index in it.kernels
    ]
    if any(not 0 <= index < len(report.kernels) for index in indexes) or not all(
        it.kernels for it in report.sites
    ):
        raise ConfigError("The report has a launch of a kernel that it does not list.")
    for launch in [it.launch for it in report.sites] + [it.launch for it in observed]:
        numbers = (*(launch.block or ()), *(launch.grid or ()), *(launch.cluster or ()), launch.dynamic_bytes)
        if any(not 0 <= number < 1 << 64 for number in numbers):
            raise ConfigError("The report has a launch with an impossible shape.")
    if any(not 0 <= time < 1 << 62 for it in observed for time in (it.count, *it.nanoseconds)):
        raise ConfigError("The report has an impossible count or time.")
    # Thousands of kernels share their figures, so each set is looked at once.
    distinct = dict(zip(map(_FIGURES, report.kernels), report.kernels, strict=True))
    for kernel in [*distinct.values(), *(it for it in report.kernels if not it.key)]:
        wavefront, *figures = _FIGURES(kernel)
        is_sound = kernel.key and wavefront in (None, 32, 64)
        if not is_sound or any(not 0 <= (figure or 0) < 1 << 62 for figure in figures):
            raise ConfigError(f"The report has impossible figures for {kernel.name[:100]}.")
