import click

from collectors.commands.terminal import terminal_width
from collectors.hardware.devices import GIB, Device, architectures, find_device, products, source_of
from collectors.output.columns import figure, table


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
def command(names: tuple[str, ...]) -> None:
    """List the GPUs and architectures that Boundwatch knows, or those with these names."""
    everything = [*products(), *(Device(arch, arch, limits) for arch, limits in architectures().items())]
    devices = [find_device(name) for name in names]
    rows = [
        [
            device.name,
            device.arch,
            figure(device.sm_count, "-"),
            figure(device.memory_bytes and device.memory_bytes // GIB, "-"),
            str(device.limits.shared_per_block),
        ]
        for device in devices or everything
    ]
    header = ("Device", "Architecture", "SMs or CUs", "Memory GiB", "Shared or LDS B per block")
    click.echo("\n".join(table(header, rows, terminal_width())))
    for device in devices:
        if source := source_of(device):
            click.echo(f"Source for {device.name}: {source}.")
