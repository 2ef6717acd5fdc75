#!/usr/bin/env python3
"""The `boundwatch` command. Each subcommand is imported only when it runs, to keep start-up short."""

import importlib
import sys

import click

from collectors.errors import BoundwatchError
from collectors.garbage import collect_seldom

COMMANDS = {
    "scan": ("collectors.commands.scan", "List the kernels in built files and folders."),
    "check": ("collectors.commands.check", "Build, launch and judge a checkout."),
    "advise": ("collectors.commands.advise", "Compile the ways out of each finding, and prove a patch."),
    "explain": ("collectors.commands.explain", "Show which source lines take a kernel's registers."),
    "tune": ("collectors.commands.tune", "Time a kernel under each candidate bound."),
    "translate": ("collectors.commands.translate", "Give the same bounds in CUDA, HIP and SYCL."),
    "export": ("collectors.commands.export", "Write each kernel's largest launch, for autotuners."),
    "init": ("collectors.commands.init", "Work out a project's build, and write its config."),
    "predict": ("collectors.commands.predict", "Say whether a kernel with these figures would launch."),
    "devices": ("collectors.commands.devices", "List the GPUs that Boundwatch knows."),
    "toolkit": ("collectors.commands.toolkit", "Find nvcc, or install it from NVIDIA's wheels."),
    "serve": ("dashboard.commands.serve", "Run the whole site on this machine, with a worker."),
    "web": ("dashboard.commands.web", "Serve only the pages and the API."),
    "background": ("dashboard.commands.background", "Do only the site's background work."),
    "track": ("dashboard.commands.track", "Measure a repository's commits, and follow it."),
    "sign-in": ("dashboard.commands.sign_in", "Print a new sign-in link."),
    "user": ("dashboard.commands.user", "Make or change an account, and give it roles."),
    "token": ("dashboard.commands.token", "Make, list and revoke tokens."),
    "connect": ("dashboard.commands.connect", "Connect a project to its forge."),
    "doctor": ("dashboard.commands.doctor", "Look at this site or node, and say what to mend."),
    "backup": ("dashboard.commands.backup", "Write the whole site to one file, while it runs."),
    "restore": ("dashboard.commands.restore", "Fill an empty site from a backup."),
    "prune": ("dashboard.commands.prune", "Remove old logs, closed pull requests and sent messages."),
    "rotate-key": ("dashboard.commands.rotate_key", "Encrypt the stored secrets with a new key."),
    "worker": ("workers.command", "Run a build node."),
    "django": ("dashboard.commands.django", "Run one of Django's own commands."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(COMMANDS[cmd_name][0]).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="boundwatch")
def boundwatch() -> None:
    """Catch GPU launch-bound regressions before your users do."""


def main() -> None:
    collect_seldom()
    # Status 1 says that a kernel failed, so no other kind of trouble may end in it.
    try:
        boundwatch(prog_name="boundwatch", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    except BoundwatchError as error:
        click.echo(f"boundwatch: {error}", err=True)
        sys.exit(2)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(2)


if __name__ == "__main__":
    main()
