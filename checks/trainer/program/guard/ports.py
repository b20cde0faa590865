"""Without a network of its own, which local ports are taken to be the program's."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

# Systems hand these out to a server that asks for any port. Trackers and databases sit below.
_DYNAMIC = range(32_768, 65_536)
_TORCH_DISTRIBUTED = 29_500
_LISTENING = "0A"


def taken_ports() -> list[int]:
    """The TCP ports on which something listens now, where the system tells."""
    ports = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            for line in Path("/proc/net", table).read_text().splitlines()[1:]:
                _, address, _, state, *_ = line.split()
                if state == _LISTENING:
                    ports.add(int(address.rpartition(":")[2], 16))
    return sorted(ports)


def own_ports(taken: list[int]) -> set[int]:
    """Those on which the program's processes may talk to each other."""
    return {*_DYNAMIC, _TORCH_DISTRIBUTED}.difference(taken)
