"""Who may name the server's paths, and fetch or remove its grids."""

import ipaddress
import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

ADMIN = "DWARFSCOPE_ADMIN"


def is_loopback(host: str) -> bool:
    """Whether a name or an address means this machine alone."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def panel_option(flag: str, arguments: Sequence[str] | None = None) -> str:
    """The value that ``panel serve`` was given for an option; empty if it was given none."""
    words = [
        part
        for word in (sys.argv if arguments is None else arguments)
        for part in word.split("=", 1)
    ]
    given = [after for word, after in itertools.pairwise(words) if word == flag]
    return given[-1] if given else ""


def panel_address(arguments: Sequence[str] | None = None) -> str:
    """The address that ``panel serve`` was told to bind; empty means every interface."""
    return panel_option("--address", arguments)


def is_owner(address: str, headers: Mapping[str, str]) -> bool:
    """Whether a visitor has the owner's rights.

    ``DWARFSCOPE_ADMIN`` decides if it is set. Otherwise the server must be bound to loopback,
    and the request must not have come through a proxy.
    """
    if setting := os.environ.get(ADMIN):
        return setting.lower() in ("1", "true", "yes")
    given = {name.lower(): value for name, value in headers.items()}
    proxied = any(name.startswith(("x-forwarded", "forwarded", "x-real-ip")) for name in given)
    return (
        is_loopback(address)
        and not proxied
        and is_loopback(urlsplit(f"//{given.get('host', '')}").hostname or "")
    )
