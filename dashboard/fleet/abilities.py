"""Whether a worker can build as a job's config asks."""

from functools import lru_cache

from collectors.config.model import Config
from collectors.config.older import CONFIG_FORMAT, needs_format_3, prefers_format_3
from collectors.config.parse import parse_config
from dashboard.models.fleet import Worker
from dashboard.models.history import Blob
from dashboard.models.jobs import Job
from workers.protocol import ClaimRequest


def can_build(worker: ClaimRequest, job: Job) -> bool:
    build = _config(job.config_id).build(job.build)
    if build.image and build.image not in worker.images:
        return False
    return worker.config_format >= CONFIG_FORMAT or not needs_format_3(build)


def is_better_left(worker: ClaimRequest, job: Job) -> bool:
    """An older worker builds a near likeness of such a config, so it does only where no newer one could."""
    if worker.config_format >= CONFIG_FORMAT or not prefers_format_3(_config(job.config_id).build(job.build)):
        return False
    return any(_would_take(other.said, job) for other in Worker.objects.present().filter(refusal=""))


def _would_take(worker: ClaimRequest, job: Job) -> bool:
    return (
        worker.config_format >= CONFIG_FORMAT
        and job.queue in worker.queues
        and not (worker.trouble or worker.has_stopped or job.wants_tools)
        and (job.is_trusted or bool(worker.sandbox))
        and (job.task != Job.Task.TUNE or worker.can_tune)
        and (worker.project_ids is None or job.commit.project_id in worker.project_ids)
    )


@lru_cache(maxsize=256)
def _config(digest: str) -> Config:
    return parse_config(Blob.load(digest).decode())
