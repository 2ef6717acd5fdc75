"""Make a project's alert rows say what its runs say."""

from typing import NamedTuple

import msgspec
from django.db.models import Exists, OuterRef, Q

from dashboard.alerts.confirming import confirmation_for
from dashboard.alerts.episodes import Episode, Failure, Measured, episodes
from dashboard.alerts.models import Alert, AlertEvent
from dashboard.alerts.relapses import earlier_alert
from dashboard.history.models import Run
from dashboard.projects.models import Project


class _Fold(NamedTuple):
    """One build's episodes, and the rows that they may stand for."""

    episodes: list[Episode]
    rows: list[Alert]


def reconcile_alerts(project: Project, since_depth: int | None = None) -> None:
    """Call it with the project locked. `since_depth` promises that no commit below that depth has changed."""
    runs = Run.objects.filter(commit__project=project, commit__on_branch=True, is_current=True, status="fail")
    alerts = project.alerts.all()
    if since_depth is not None:
        runs = runs.filter(commit__in=project.branch_commits().filter(depth__gte=since_depth))
        alerts = alerts.filter(_reaching(since_depth))
    for build in sorted({*runs.values_list("build", flat=True), *alerts.values_list("build", flat=True)}):
        recent = _recent_fold(project, build, since_depth) if since_depth else None
        rows = project.alerts.filter(build=build).select_related("first_commit").order_by("pk")
        _apply(
            project,
            build,
            recent or _Fold(episodes(_line(project, build, 0), confirmation_for(build)), list(rows)),
        )


def _reaching(depth: int) -> Q:
    """A person may have resolved one that still fails."""
    is_live = Q(fix_commit=None, is_dismissed=True) | ~Q(state=Alert.State.RESOLVED)
    return is_live | Q(fix_commit__depth__gte=depth) | Q(last_commit__depth__gte=depth)


def _recent_fold(project: Project, build: str, depth: int) -> _Fold | None:
    """From the last run below `depth` that shows all that fails, so that an ingest does not slow as history grows."""
    shows_all = Run.objects.filter(commit=OuterRef("pk"), build=build, is_current=True, is_complete=True)
    earlier = project.branch_commits().filter(depth__lt=depth)
    start = earlier.filter(Exists(shows_all.filter(missed_trace=False))).first()
    if not start:
        return None
    found = episodes(_line(project, build, start.depth), confirmation_for(build))
    rows = project.alerts.filter(_reaching(start.depth), build=build).exclude(fix_commit=start)
    rows = rows.select_related("first_commit").order_by("pk")
    running = {
        (it.rule, it.device, it.subject): it
        for it in rows
        if it.first_commit.on_branch
        and it.first_commit.depth <= start.depth
        and it.subject == it.first_subject
    }
    for episode in (it for it in found if it.members[0][0] == start.pk):
        # With a rename on the way, only the whole history tells which row it is.
        if not (
            row := running.pop((episode.latest.rule, episode.latest.device, episode.members[0][1]), None)
        ):
            return None
        episode.members.insert(0, (row.first_commit_id, row.first_subject))
        episode.last_good_id = row.last_good_commit_id
    return None if running else _Fold(found, list(rows))


def _line(project: Project, build: str, depth: int) -> list[Measured]:
    commits = project.branch_commits().filter(depth__gte=depth)
    rows = Run.objects.filter(commit__in=commits, build=build, is_current=True).values_list(
        "commit_id", "is_complete", "failures", "missed_trace"
    )
    measured = {
        row[0]: Measured(row[0], row[1], msgspec.convert(row[2], list[Failure]), row[3]) for row in rows
    }
    return [
        measured.get(commit_id) or Measured(commit_id, True, [])
        for commit_id, names in commits.reverse().values_list("pk", "builds")
        if commit_id in measured or (names and build not in names)
    ]


def _apply(project: Project, build: str, fold: _Fold) -> None:
    """A row keeps its identity when an older run moves its start."""
    by_start = {(it.rule, it.device, it.first_commit_id, it.first_subject): it for it in fold.rows}
    unplaced = []
    for episode in fold.episodes:
        starts = ((episode.latest.rule, episode.latest.device, *member) for member in episode.members)
        if owners := [by_start.pop(start) for start in starts if start in by_start]:
            kept, *merged = sorted(owners, key=lambda alert: (not alert.is_announced, alert.pk))
            _write(kept, episode)
            for alert in merged:
                alert.events.exclude(actor="").update(alert=kept)
                alert.delete()
        else:
            unplaced.append(episode)

    # After a rebase the same fault starts at another commit, and nobody needs to be told again.
    left = by_start.values()
    live = {
        (it.rule, it.device, it.subject): it
        for it in left
        if it.state != Alert.State.RESOLVED or it.is_dismissed
    }
    reused = set()
    for episode in reversed(unplaced):
        failure = episode.latest
        earlier = live.pop((failure.rule, failure.device, failure.subject), None)
        alert = earlier or Alert(project=project, build=build, rule=failure.rule, device=failure.device)
        _write(alert, episode)
        reused.add(alert.pk)
    for alert in (it for it in left if it.pk not in reused):
        _retire(alert)


def _write(alert: Alert, episode: Episode) -> None:
    failure, is_new = episode.latest, alert.pk is None
    is_back = alert.state == Alert.State.RESOLVED and not alert.is_dismissed and not episode.fix_id
    is_fixed = episode.fix_id and (alert.state != Alert.State.RESOLVED or alert.is_dismissed)
    fields = {
        "state": Alert.State.RESOLVED if episode.fix_id else Alert.State.OPEN if is_back else alert.state,
        "is_dismissed": alert.is_dismissed and not episode.fix_id,
        "first_commit_id": episode.members[0][0],
        "first_subject": episode.members[0][1],
        "last_commit_id": episode.members[-1][0],
        "last_good_commit_id": episode.last_good_id,
        "fix_commit_id": episode.fix_id,
        "subject": failure.subject,
        "kernel": failure.kernel,
        "message": failure.message,
        "evidence": failure.evidence,
        "place": failure.place,
    }
    if is_back and alert.is_fix_announced:
        fields |= {"is_announced": False, "is_fix_announced": False}
    if changed := [name for name, value in fields.items() if getattr(alert, name) != value]:
        for name in changed:
            setattr(alert, name, fields[name])
        alert.save(update_fields=None if is_new else changed)
    if is_new:
        _note_opening(alert)
    if is_back:
        alert.events.create(kind=AlertEvent.Kind.REOPENED, reason=f"{alert.last_commit} has it after all.")
    if is_fixed:
        alert.events.create(kind=AlertEvent.Kind.RESOLVED, reason=f"{alert.fix_commit} no longer has it.")


def _note_opening(alert: Alert) -> None:
    if fixed := earlier_alert(alert):
        alert.events.create(
            kind=AlertEvent.Kind.REOPENED, reason=f"It is back, after {fixed.fix_commit} fixed it."
        )
    else:
        alert.events.create(kind=AlertEvent.Kind.OPENED, reason=f"Found at {alert.last_commit}.")


def _retire(alert: Alert) -> None:
    """No run shows it any more: a force push dropped its commits, or they were measured again."""
    if not alert.is_announced and not alert.events.exclude(actor="").exists():
        alert.delete()
    elif alert.state != Alert.State.RESOLVED or alert.is_dismissed:
        # A rewritten branch may well have the same fault, which its runs have yet to show.
        is_rewritten = not alert.first_commit.on_branch
        if not (is_rewritten and alert.project.branch_commits().filter(status="pending").exists()):
            alert.state, alert.is_dismissed = Alert.State.RESOLVED, False
            alert.save(update_fields=["state", "is_dismissed"])
            reason = (
                "A force push dropped its commits." if is_rewritten else "Measured again, it is not there."
            )
            alert.events.create(kind=AlertEvent.Kind.RESOLVED, reason=reason)
