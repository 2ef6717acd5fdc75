import sys
from pathlib import Path

import click
import msgspec

from collectors.commands.terminal import EXIT_STATUS, write_bytes
from collectors.config.parse import read_devices
from collectors.config.text import decode_text, read_text
from collectors.errors import ConfigError
from collectors.hardware.devices import Device, find_device
from collectors.predict import predict
from collectors.wording import printable


@click.command()
@click.option("--batch", metavar="FILE", help="Answer each JSON line of FILE, or of standard input for -.")
@click.option("--config", type=click.Path(path_type=Path), help="A file with [[device]] tables of your own.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
@click.option("--device", metavar="NAME", help="Such as h100, 'RTX 4090', sm_86 or gfx90a.")
@click.option("--registers", metavar="N", help="Per thread; on AMD, the .vgpr_count.")
@click.option("--block", metavar="SHAPE", help="Such as 1024 or 32x32.")
@click.option("--grid", metavar="SHAPE")
@click.option("--cluster", metavar="SHAPE")
@click.option("--launch-bound", metavar="N")
@click.option("--shared-bytes", metavar="BYTES", help="Static shared memory, or LDS.")
@click.option("--dynamic-shared", metavar="BYTES")
@click.option("--stack-bytes", metavar="BYTES")
@click.option("--scalar-registers", metavar="N", help="AMD only.")
@click.option("--wavefront", metavar="N", help="AMD only: 32 or 64.")
@click.option("--opt-in", is_flag=True, help="The program raises its dynamic shared memory limit.")
@click.option("--cooperative", is_flag=True)
@click.option("--non-portable-cluster", is_flag=True)
def command(batch: str | None, config: Path | None, as_json: bool, **options: object) -> None:
    """Say whether a kernel with these figures would launch.

    For one launch, the exit status is 1 if it would be refused. For a batch it is 0, whatever the answers.
    """
    own = read_devices(config) if config else ()
    question = {key: value for key, value in options.items() if value not in (None, False)}
    if batch and question:
        raise click.UsageError("--batch takes its launches from the file, not from options.")
    if batch:
        sys.exit(_answer_batch(batch, own))
    if missing := [f"--{key}" for key in ("device", "registers", "block") if key not in question]:
        raise click.UsageError(f"Give --batch, or else {', '.join(missing)}.")
    prediction, reasons = predict(question, "predict", own)
    if as_json:
        write_bytes([msgspec.json.encode(prediction), b"\n"])
    else:
        device = find_device(str(question["device"]), own)
        words = device.words
        rows = {
            "Prediction": f"{'launches' if prediction.launches else 'refused'} on {device.name}",
            f"Largest {words.block}": prediction.max_block,
            f"{words.block.title()}s per {words.sm}": prediction.blocks_per_sm,
            "Waves per SIMD": prediction.waves_per_simd,
        }
        lines = [f"{label:<19}{value}" for label, value in rows.items() if value is not None]
        click.echo("\n".join(lines + reasons))
    sys.exit(EXIT_STATUS["pass" if prediction.launches else "fail"])


def _answer_batch(name: str, own: tuple[Device, ...]) -> int:
    """A bad line gets an error in its place, so that answers still line up with questions."""
    file = "standard input" if name == "-" else name
    text = decode_text(sys.stdin.buffer.read(), file) if name == "-" else read_text(Path(name))
    status, answers = EXIT_STATUS["pass"], []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{file}: line {number}"
        try:
            answers.append(msgspec.json.encode(predict(_question(line, place), place, own)[0]))
        except ConfigError as error:
            click.echo(f"boundwatch: {printable(str(error))}", err=True)
            answers.append(msgspec.json.encode({"error": str(error)}))
            status = EXIT_STATUS["error"]
    write_bytes(answer + b"\n" for answer in answers)
    return status


def _question(line: str, place: str) -> dict[str, object]:
    try:
        return msgspec.json.decode(line.lstrip("\ufeff"), type=dict[str, object])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ConfigError(f"{place}: each line must be one JSON object ({error}).") from None
