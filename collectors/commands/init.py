from pathlib import Path

import click

from collectors.commands.options import show_progress
from collectors.commands.terminal import write_bytes
from collectors.config.model import CONFIG_FILE
from collectors.detect.draft import as_toml
from collectors.detect.files import folder_files
from collectors.detect.guess import guess_config, work_out
from collectors.errors import ConfigError
from collectors.processes import exit_on_termination
from collectors.project import build_environment


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@click.option("--print", "only_print", is_flag=True, help="Print the config, and write nothing.")
@click.option("--force", is_flag=True, help="Replace an existing boundwatch.toml.")
@click.option(
    "--try", "tries", is_flag=True, help="Also run its configure step, in a copy, to check the options."
)
def command(folder: Path, only_print: bool, force: bool, tries: bool = False) -> None:
    """Work out a project's build from its files, and write it to DIR/boundwatch.toml."""
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder.")
    path = folder / CONFIG_FILE
    if (path.exists() or path.is_symlink()) and not (only_print or force):
        raise ConfigError(f"{path} exists. --force replaces it, and --print shows what would be written.")
    guess = guess_config(files := folder_files(folder.resolve()))
    if tries and not guess.is_written:
        from collectors.detect.trying import try_out

        exit_on_termination()
        drafts = work_out(files)
        if errors := try_out(drafts, folder.resolve(), build_environment(), show_progress):
            raise ConfigError(" ".join(errors))
        guess = guess._replace(text=as_toml(drafts))
    if only_print:
        write_bytes([guess.text.encode()])
        return
    try:
        # A link is replaced, since it may lead to any file at all.
        if path.is_symlink():
            path.unlink()
        path.write_text(guess.text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}, for {guess.kind}. Read it, then run `boundwatch check`.")
