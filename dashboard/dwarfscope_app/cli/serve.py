"""``serve``: the dashboard."""

from typing import Annotated

from typer import Option

from dwarfscope_app.cli.options import Texts


def serve(
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 5006,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open a browser.")] = False,
    address: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    origin: Annotated[
        Texts, Option(metavar="HOST:PORT", help="A name under which visitors reach the server.")
    ] = None,
    allow_admin: Annotated[
        bool,
        Option(
            "--allow-admin", help="Let every visitor open server paths, and fetch or remove grids."
        ),
    ] = False,
) -> None:
    """Open the dashboard."""
    from dwarfscope_app import server

    server.run(port, address, origin or [], browser=not no_browser, allow_admin=allow_admin)
