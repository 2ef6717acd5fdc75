"""Whether a run that lacks a simulated failure has looked for it."""

from dashboard.alerts.episodes import Confirms, Failure
from dashboard.history.models import Run
from dashboard.history.storage import build_of, report_of


def confirmation_for(build: str) -> Confirms:
    def confirms(commit_id: int, failure: Failure) -> bool:
        run = Run.objects.filter(commit=commit_id, build=build, is_current=True).select_related("job").first()
        return not run or _has_looked(run, failure)

    return confirms


def _has_looked(run: Run, failure: Failure) -> bool:
    report, listed = report_of(run), {device.name for device in build_of(run).devices}
    if listed and failure.device not in listed:
        return True
    simulation = next((it for it in report.simulations if it.device == failure.device), None)
    if not simulation:
        # A node that has the device traces the program instead.
        return bool(report.trace) and build_of(run).simulate
    was_launched = any(seen.name == failure.kernel for seen in simulation.launches)
    return was_launched or (bool(simulation.launches) and not simulation.faults)
