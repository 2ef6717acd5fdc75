import click
from django.db import connection

from dashboard.base.startup import explained_faults, start_and_migrate
from dashboard.commands.roles import (
    as_a_service,
    host_option,
    logger,
    port_option,
    production_option,
    stop_signal,
)
from dashboard.site.listening import listen, own_url
from dashboard.site.supervisor import web_server
from workers.site_url import record_site_url, site_url


@click.command()
@port_option
@host_option
@click.option(
    "--processes", type=click.IntRange(1, 256), default=1, show_default=True, help="Each uses up to a core."
)
@production_option
def command(port: int, host: str, processes: int, production: bool) -> None:
    """Serve the pages and the API, until Ctrl-C. Any number may run, on any hosts, beside `background`."""
    with as_a_service(production), listen(host, port) as listener:
        url = own_url(listener)
        start_and_migrate()
        connection.close()
        with explained_faults():
            record_site_url(url)
        stop, server = stop_signal(), web_server(listener, processes)
        logger.info("Listening on %s, for %s.", url, site_url())
        try:
            while not stop.wait(0.2):
                server.keep_running()
        finally:
            server.stop()
