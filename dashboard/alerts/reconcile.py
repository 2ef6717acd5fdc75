"""Make a project's alert rows say what its runs say."""

from django.db.models import Q

from collectors.grouping import group_by
from collectors.rules.endings import Ending
from dashboard.alerts.confirming import Inquiry
from dashboard.alerts.episodes import Episode
from dashboard.alerts.folding import all_episodes, recent_episodes
from dashboard.alerts.relapses import earlier_alert
from dashboard.models.alerts import Alert, AlertEvent
from dashboard.models.history import Run
from dashboard.models.projects import Branch, Commit, Project


def reconcile_alerts(
    project: Project, since_depth: int | None = None, is_rewritten: bool = False, branch: Branch | None = None
) -> None:
    """For one branch, or else the main one. Call it with the project locked.

    `since_depth` promises that no commit below that depth has changed. `is_rewritten`: commits have left the branch.
    """
    branch = branch or project.main_branch
    every = branch.alerts().select_related("first_commit", "last_commit").order_by("pk")
    if since_depth and not is_rewritten:
        rows, inquiry = list(every.filter(_reaching(since_depth))), Inquiry()
        commits = branch.commits().filter(depth__gte=since_depth)
        if not rows and not Run.objects.filter(commit__in=commits, is_current=True, status="fail").exists():
            return
        if (found := recent_episodes(branch, since_depth, rows, inquiry.follow)) is not None:
            _apply(branch, found, rows, inquiry)
            return
    inquiry = Inquiry(
        project.alerts.filter(branch.holding("fix_commit"), fix_commit__depth__lt=since_depth or 0)
    )
    _apply(branch, all_episodes(branch, inquiry.follow), list(every), inquiry)


def _reaching(depth: int) -> Q:
    """A person may have resolved one that still fails."""
    is_live = Q(fix_commit=None, is_dismissed=True) | ~Q(state=Alert.State.RESOLVED)
    return is_live | Q(fix_commit__depth__gte=depth) | Q(last_commit__depth__gte=depth)


def _is_live(alert: Alert) -> bool:
    return alert.state != Alert.State.RESOLVED or alert.is_dismissed


def _apply(branch: Branch, found: list[Episode], rows: list[Alert], inquiry: Inquiry) -> None:
    """A row keeps its identity when an older run moves its start."""
    by_start = group_by(rows, lambda it: (it.rule, it.device, it.first_commit_id, it.first_subject))
    unplaced = []
    for episode in found:
        starts = dict.fromkeys(
            (episode.latest.rule, episode.latest.device, *member) for member in episode.members
        )
        owners = [
            it for start in starts for it in by_start.get(start, ()) if it.build_at_first in episode.builds
        ]
        for alert in owners:
            by_start[alert.rule, alert.device, alert.first_commit_id, alert.first_subject].remove(alert)
        if owners:
            kept, *merged = sorted(owners, key=lambda alert: (not alert.is_announced, alert.pk))
            _write(kept, episode)
            for alert in merged:
                alert.events.exclude(actor="").update(alert=kept)
                alert.delete()
        else:
            unplaced.append(episode)

    left = [alert for own in by_start.values() for alert in own]
    live = group_by(filter(_is_live, left), lambda it: (it.rule, it.device, it.subject))
    tip, reused = branch.commits().first() if left else None, set()
    for episode in reversed(unplaced):
        failure = episode.latest
        alike = live.get((failure.rule, failure.device, failure.subject), [])
        earlier = next((it for it in alike if it.pk not in reused and _is_same_fault(it, episode, tip)), None)
        if not earlier and _is_main_history(episode, branch):
            continue
        alert = earlier or Alert(
            project=branch.project, branch=branch.key, rule=failure.rule, device=failure.device
        )
        _write(alert, episode)
        reused.add(alert.pk)
    is_measuring = bool(left) and branch.commits().filter(status="pending").exists()
    for alert in (it for it in left if it.pk not in reused):
        _retire(alert, branch, tip, is_measuring, inquiry)


def _is_main_history(episode: Episode, branch: Branch) -> bool:
    """What began and ended before a branch left the main one has its alert there."""
    if branch.is_main or not episode.fix_id:
        return False
    return branch.project.branch_commits().filter(pk=episode.fix_id).exists()


def _is_same_fault(alert: Alert, episode: Episode, tip: Commit | None) -> bool:
    """After a rebase the same fault starts at another commit, and nobody needs to be told again."""
    is_renamed = tip is not None and alert.build not in tip.builds
    older = alert.project.commits.filter(pk=episode.fix_id or 0, depth__lt=alert.first_commit.depth)
    return (alert.build in episode.builds or is_renamed) and not (episode.fix_id and older.exists())


def _write(alert: Alert, episode: Episode) -> None:
    failure, is_new, ending = episode.latest, alert.pk is None, episode.ending or Ending("open")
    is_back = not _is_live(alert) and not episode.fix_id
    has_ended = episode.fix_id and _is_live(alert)
    fields = {
        "state": Alert.State.RESOLVED if episode.fix_id else Alert.State.OPEN if is_back else alert.state,
        "is_dismissed": alert.is_dismissed and not episode.fix_id,
        "build": episode.build,
        "first_build": "" if episode.first_build == episode.build else episode.first_build,
        "first_commit_id": episode.members[0][0],
        "first_subject": episode.members[0][1],
        "last_commit_id": episode.members[-1][0],
        "last_good_commit_id": episode.last_good_id,
        "fix_commit_id": episode.fix_id,
        "ending": ending.kind if episode.fix_id else "",
        "ending_note": ending.reason,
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
        reason = (
            f"Its end is no longer confirmed. {ending.reason}"
            if ending.reason
            else f"{alert.last_commit} has it after all."
        )
        alert.events.create(kind=AlertEvent.Kind.REOPENED, reason=reason)
    if has_ended:
        reason = f"{ending.kind.capitalize()} by {alert.fix_commit}. {ending.reason}".strip()
        alert.events.create(kind=AlertEvent.Kind.RESOLVED, reason=reason)


def _note_opening(alert: Alert) -> None:
    if earlier := earlier_alert(alert):
        reason = f"It is back, after {earlier.fix_commit} {earlier.ending} it."
        alert.events.create(kind=AlertEvent.Kind.REOPENED, reason=reason)
    else:
        alert.events.create(kind=AlertEvent.Kind.OPENED, reason=f"Found at {alert.last_commit}.")


def _retire(alert: Alert, branch: Branch, tip: Commit | None, is_measuring: bool, inquiry: Inquiry) -> None:
    """No run shows it any more: a force push dropped its commits, or they were measured again."""
    if not alert.is_announced and not alert.events.exclude(actor="").exists():
        alert.delete()
        return
    is_rewritten = not branch.has(alert.first_commit)
    # A rewritten branch may well have the same fault, which its runs have yet to show.
    if not _is_live(alert) or not tip or tip.status == "pending" or (is_rewritten and is_measuring):
        return
    ending = inquiry.at_tip(alert, tip)
    alert.ending_note = ending.reason
    if ending.kind != "open":
        alert.state, alert.is_dismissed, alert.ending = Alert.State.RESOLVED, False, ending.kind
        cause = "A force push dropped its commits." if is_rewritten else "Measured again, it is not there."
        alert.events.create(kind=AlertEvent.Kind.RESOLVED, reason=f"{cause} {ending.reason}".strip())
    alert.save(update_fields=["state", "is_dismissed", "ending", "ending_note"])
