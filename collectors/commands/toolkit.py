import os
import shutil

import click

from collectors.builds.toolkit import find_nvcc, install_toolkit, toolkit_folder
from collectors.errors import ToolError
from collectors.explain.tools import ensure_nvdisasm


@click.command()
@click.option("--force", is_flag=True, help="Install it even if there is another nvcc.")
def command(force: bool) -> None:
    """Print the path of nvcc, after installing it from NVIDIA's wheels if there is none."""
    click.echo(install_toolkit() if force else ensure_nvcc())
    try:
        ensure_nvdisasm(os.environ)  # a worker's sandbox could not fetch it
    except ToolError as error:
        click.echo(f"Warning: {error}", err=True)


def ensure_nvcc() -> str:
    if not shutil.which("g++"):
        raise ToolError("nvcc needs g++, which is not installed. On Debian or Ubuntu: apt install g++")
    if nvcc := find_nvcc():
        return str(nvcc)
    click.echo(f"There is no nvcc. Installing NVIDIA's wheels into {toolkit_folder()}…", err=True)
    return str(install_toolkit())
