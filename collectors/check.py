"""Build, launch and judge a checkout, with no server."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec

from collectors.binaries.scan import display_name
from collectors.builds.log import BuildLog
from collectors.builds.toolkit import with_compilers
from collectors.checkouts.git import find_commit, git_text, read_file
from collectors.checkouts.places import scratch_checkout
from collectors.checkouts.scratch import checkout_top, copy_working_tree
from collectors.checkouts.snapshot import check_out_snapshot, write_snapshot
from collectors.checkouts.submodules import Tree
from collectors.collect import collect, read_artifacts
from collectors.config.model import CONFIG_FILE, Build, Config
from collectors.config.parse import parse_config
from collectors.config.renames import earlier_names
from collectors.config.text import decode_text
from collectors.detect.files import commit_files
from collectors.detect.guess import guess_config
from collectors.errors import BinaryError, BoundwatchError, GitError, ToolError
from collectors.hardware.devices import Device
from collectors.hardware.loading import chosen_image
from collectors.identity.artifacts import later_names
from collectors.identity.keys import assign_keys
from collectors.probe.run import find_gpu
from collectors.project import build_environment, chosen_builds, find_config
from collectors.report import Report
from collectors.rules.assess import Assessment, assess
from collectors.rules.coverage import total_of
from collectors.rules.coverage_fell import dropped_builds
from collectors.rules.findings import Finding, Status, worst
from collectors.rules.judge import Verdict, judge
from collectors.rules.policy import unused_entries
from collectors.rules.tally import Tally


class CheckOptions(msgspec.Struct, kw_only=True):
    base: str | None = None
    config: Path | None = None
    builds: Sequence[str] = ()
    use_gpu: bool = True
    in_place: bool = False
    only_tracked: bool = False  # leave untracked files out of the copy that is built
    progress: Callable[[str], object] = lambda line: None
    echo: Callable[[bytes], object] | None = None
    simulate: bool = False  # as if every build had `simulate = true`
    clean: bool = False  # take nothing from the cache
    follow: Callable[[BuildLog], object] = lambda log: None  # gets each build's log as the build starts


class CheckedBuild(msgspec.Struct):
    assessment: Assessment
    verdict: Verdict
    log: str = ""
    base: Report | None = None
    files: tuple[int, int] = (0, 0)  # compiled, and taken from the cache


class CheckResult(msgspec.Struct):
    builds: list[CheckedBuild] = []
    base: str | None = None
    config_findings: list[Finding] = []
    error: str | None = None  # why no build was tried
    config_text: str = ""
    base_config_text: str = ""

    @property
    def findings(self) -> list[Finding]:
        """Inherited and waived ones too."""
        return [finding for build in self.builds for finding in build.verdict.findings] + self.config_findings

    @property
    def counted(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.waived and not finding.inherited]

    @property
    def errors(self) -> list[str]:
        return (
            [self.error] if self.error else [error for build in self.builds for error in build.verdict.errors]
        )

    @property
    def tally(self) -> Tally:
        return total_of(build.verdict.coverage for build in self.builds) or Tally()

    @property
    def status(self) -> Status:
        return worst([*(finding.severity for finding in self.counted), "error" if self.errors else "pass"])


def check(folder: Path, options: CheckOptions) -> CheckResult:
    folder = folder.resolve()
    config, text, guess = find_config(folder, options.config, options.only_tracked)
    config = config.simulated() if options.simulate else config
    top = checkout_top(folder)
    result = CheckResult(base=_merge_base(top, options.base) if options.base else None, config_text=text)
    earlier = None
    for build in chosen_builds(config, options.builds):
        options.progress(f"Building {build.name}")
        log = BuildLog(options.echo)
        options.follow(log)
        head = assess(_collect_head(folder, top, config, build, log, options), config)
        base, notes = None, []
        if top and result.base and head.report.kernels:
            options.progress(f"Building {build.name} at the base, {result.base[:12]}")
            try:
                tree = Tree(top, str(top), result.base)
                result.base_config_text = _base_config(tree, folder, None if guess else text, options)
                earlier = parse_config(result.base_config_text)
                name = earlier_names(earlier.builds, config.builds).get(build.name, build.name)
                base = _assess_base(tree, folder, earlier, name, options)
                if not base.report.is_complete:
                    raise BoundwatchError(base.report.error or str(base.report.problems[0]))
            except BoundwatchError as error:
                notes = [f"The base gave nothing to compare with, so every finding counts. {error}"]
        verdict = judge(head, base)
        if build.image:
            verdict.notes.append(
                f"Only a worker builds in the image {build.image}. This was built on the machine."
            )
        if guess and guess.is_written:
            verdict.notes.append(f"The config is from {guess.kind}.")
        elif guess:
            verdict.notes.append(
                f"There is no {CONFIG_FILE}, so the build was worked out ({guess.kind}). "
                "`boundwatch init` writes it down for you to change."
            )
        verdict.notes += notes
        result.builds.append(
            CheckedBuild(
                head, verdict, log.text(), base.report if base and not notes else None, log.files_done()
            )
        )
    reports = [build.assessment.report for build in result.builds]
    if len(reports) == len(config.builds) and all(report.is_complete for report in reports):
        used = set().union(*(build.verdict.used_entries for build in result.builds))
        names = (kernel.name for report in reports for kernel in report.kernels)
        result.config_findings = unused_entries(config, used, names)
        if earlier:
            result.config_findings += dropped_builds(earlier, config)
    return result


def check_files(
    paths: Sequence[Path],
    devices: tuple[Device, ...],
    use_gpu: bool,
    config: Config | None = None,
    base: Sequence[Path] = (),
) -> CheckResult:
    """Judge built files as the config's first build. With a GPU and no devices, judge what that GPU loads."""
    config = config or Config((Build("scan"),))
    devices, env = devices or config.builds[0].devices, with_compilers(os.environ)
    with find_gpu() if use_gpu else contextlib.nullcontext() as prober:
        if isinstance(prober, str):
            raise ToolError(f"Nothing can be probed: {prober}.")
        choose = partial(chosen_image, device=prober.device) if prober and not devices else None
        build = Build(config.builds[0].name, devices=devices or ((prober.device,) if prober else ()))
        config, report = (
            msgspec.structs.replace(config, builds=(build, *config.builds[1:])),
            Report(build=build.name),
        )
        read_artifacts(report, Path(), paths, build, env, Path.cwd(), choose)
        if prober:
            prober.probe(Path(), report, config)
    earlier = None
    if base:
        earlier = Report(build=build.name)
        read_artifacts(earlier, Path(), base, build, env, Path.cwd(), choose)
        if not earlier.is_complete:
            raise BinaryError(f"--base: {next(iter(earlier.problems), 'it holds no kernel.')}")
        _rename_artifacts(earlier, report)
    head = assess(report, config)
    verdict = judge(head, assess(earlier, config) if earlier else None)
    result = CheckResult(
        [CheckedBuild(head, verdict, base=earlier)], base=", ".join(map(display_name, base)) or None
    )
    if len(config.builds) == 1 and report.is_complete:
        result.config_findings = unused_entries(
            config, verdict.used_entries, (it.name for it in report.kernels)
        )
    return result


def _rename_artifacts(earlier: Report, later: Report) -> None:
    names = later_names(*({module.artifact for module in report.modules} for report in (earlier, later)))
    for module in earlier.modules:
        module.artifact = names.get(module.artifact, module.artifact)
    for kernel in earlier.kernels:
        kernel.artifact = names.get(kernel.artifact, kernel.artifact)
    assign_keys(earlier.kernels)


def bases_of(folder: Path, options: CheckOptions) -> dict[str, Assessment]:
    """By build. A base that does not build is left out, and so excuses nothing."""
    result = check(folder, options) if options.base else CheckResult()
    return {
        it.verdict.build: assess(it.base, parse_config(result.base_config_text))
        for it in result.builds
        if it.base
    }


def _base_config(tree: Tree, folder: Path, head: str | None, options: CheckOptions) -> str:
    """Its own, or else the head's. Where the head's was worked out, so is the base's."""
    inside = folder.relative_to(tree.folder)
    own = None if options.config else read_file(tree.folder, tree.sha, str(inside / CONFIG_FILE))
    if own is not None:
        return decode_text(own, CONFIG_FILE)
    if head:
        return head
    files = commit_files(tree.folder, tree.sha)
    return guess_config(files.inside(str(inside)) if inside.parts else files).text


def _merge_base(top: Path | None, ref: str) -> str:
    if top is None:
        raise GitError("--base needs a git checkout.")
    if not (sha := find_commit(top, ref)):
        raise GitError(f'--base: there is no commit "{ref}". In CI, fetch it first.')
    try:
        return git_text(top, "merge-base", sha, "HEAD")
    except GitError:
        raise GitError(
            f'--base: HEAD shares no commit with "{ref}". In a shallow clone, fetch more.'
        ) from None


def _environment(options: CheckOptions) -> dict[str, str]:
    return build_environment() | ({"BOUNDWATCH_CACHE_MODE": "clean"} if options.clean else {})


def _collect_head(
    folder: Path, top: Path | None, config: Config, build: Build, log: BuildLog, options: CheckOptions
) -> Report:
    if options.in_place:
        return collect(
            folder,
            config,
            build,
            _environment(options),
            log,
            top=top,
            use_gpu=options.use_gpu,
            is_fresh=False,
        )
    with scratch_checkout((top or folder).name) as copy:
        copy_working_tree(top or folder, copy, is_checkout=top is not None, only_tracked=options.only_tracked)
        root = copy / folder.relative_to(top or folder)
        return collect(root, config, build, _environment(options), log, top=copy, use_gpu=options.use_gpu)


def _assess_base(tree: Tree, folder: Path, config: Config, name: str, options: CheckOptions) -> Assessment:
    inside = folder.relative_to(tree.folder)
    config = config.simulated() if options.simulate else config
    build = chosen_builds(config, [name])[0]
    with scratch_checkout(tree.folder.name) as copy:
        with (
            tempfile.TemporaryFile() as snapshot,
            tempfile.TemporaryDirectory(prefix="boundwatch-") as mirrors,
        ):
            write_snapshot(tree, Path(mirrors), snapshot)
            snapshot.seek(0)
            check_out_snapshot(snapshot, copy)
        if not (copy / inside).is_dir():
            raise GitError(f"It has no folder {inside}.")
        log = BuildLog(options.echo)
        options.follow(log)
        report = collect(
            copy / inside, config, build, _environment(options), log, top=copy, use_gpu=options.use_gpu
        )
    return assess(report, config)
