from pathlib import Path

import click

from collectors.advice.bench import Bench
from collectors.advice.rebuilder import open_workshop
from collectors.advice.text import paragraph
from collectors.commands import options
from collectors.commands.answer import as_document, errors_as_json
from collectors.commands.terminal import terminal_width, write_bytes
from collectors.errors import ConfigError
from collectors.hardware.devices import find_device
from collectors.portable.copied import copied_values
from collectors.portable.spelling import Language, parse_bounds
from collectors.portable.translation import translate
from collectors.portable.waves import AmdTarget
from collectors.processes import exit_on_termination
from collectors.project import chosen_builds, find_config

# One of CDNA and one of RDNA, which are all the cases that there are.
_USUAL_DEVICES = ("gfx90a", "gfx1100")


@click.command()
@click.argument("words", metavar="[BOUNDS]", nargs=-1)
@click.option(
    "--from",
    "language",
    type=click.Choice(["cuda", "hip", "sycl"], case_sensitive=False),
    help="The language of BOUNDS; CUDA unless set.",
)
@click.option(
    "--device", "devices", multiple=True, metavar="NAME", help="An AMD device to give HIP's form for."
)
@click.option("--wavefront", type=click.Choice(["32", "64"]), help="RDNA only: 64 for -mwavefrontsize64.")
@click.option("--cu-mode", is_flag=True, help="RDNA only: the build uses -mcumode.")
@click.option(
    "--copied",
    "folder",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="With no BOUNDS: build DIR, and find CUDA values that HIP gets unchanged.",
)
@options.config_option
@options.builds_option
@options.json_option
def command(
    words: tuple[str, ...],
    language: Language | None,
    devices: tuple[str, ...],
    wavefront: str | None,
    cu_mode: bool,
    folder: Path | None,
    config_file: Path | None,
    builds: tuple[str, ...],
    only_json: bool,
) -> None:
    """Give the same launch bounds in CUDA, HIP and SYCL.

    BOUNDS is as in `256 2`, `16x16 2`, `'__launch_bounds__(256, 2)'`, or SYCL's attributes.
    """
    if bool(words) == bool(folder):
        raise click.UsageError("Give either BOUNDS, such as 256 2, or --copied DIR.")
    with errors_as_json(only_json):
        if folder:
            _find_copied(folder, config_file, builds, only_json)
            return
        bounds = parse_bounds(" ".join(words), language)
        if bounds.language == "hip" and bounds.second and not devices:
            raise ConfigError("Waves per SIMD mean another thing on each target. Name theirs with --device.")
        lanes = int(wavefront) if wavefront else None
        forms = translate(
            bounds, [AmdTarget.of(find_device(it), lanes, cu_mode) for it in devices or _USUAL_DEVICES]
        )
    if only_json:
        write_bytes([as_document(forms=forms)])
        return
    labels = [" ".join(filter(None, (it.language.upper(), it.device))) for it in forms]
    lines = [f"{label:<{max(map(len, labels))}}  {it.text}" for label, it in zip(labels, forms, strict=True)]
    notes = dict.fromkeys(note for it in forms for note in it.notes)
    lines += [""] * bool(notes) + [
        line for it in notes for line in paragraph(f"Note: {it}", terminal_width(), "")
    ]
    click.echo("\n".join(lines))


def _find_copied(folder: Path, config_file: Path | None, builds: tuple[str, ...], only_json: bool) -> None:
    exit_on_termination()
    config = find_config(folder, config_file).config
    with open_workshop(folder, config, options.show_progress, None) as workshop:
        state = Bench(workshop, chosen_builds(config, builds), False, {}).reference
        if not any(it.device.is_amd for own in state.standings.values() for it in own):
            raise ConfigError("No build yields a kernel for an AMD device, so there is nothing to compare.")
        found = copied_values(state, workshop.sources)
    if only_json:
        write_bytes([as_document(copied_values=found)])
    else:
        lines = [line for it in found for line in paragraph(str(it), terminal_width(), "")]
        click.echo("\n".join(lines) or "No CUDA value was found that HIP reads otherwise.")
