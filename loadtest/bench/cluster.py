"""A Redis Cluster on loopback, with a replica for each primary and an append-only file on every server."""

import random
import socket
from binascii import crc_hqx
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from redis import Redis

from .process import PATIENCE_SECONDS, BenchError, Process, running, until

SLOTS = 16_384
# Below the ports that the kernel hands to outgoing connections, also with 10,000 added for the gossip.
PORTS = range(10_000, 12_000)
# Added to a server's port, it gives that of its delay proxy.
FAR = 2_000
FLAGS = [
    *("--bind", "127.0.0.1", "--cluster-enabled", "yes", "--appendonly", "yes", "--save", ""),
    *("--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"),
    # A rewrite would fall on whichever arm happened to fill the file.
    *("--auto-aof-rewrite-percentage", "0"),
]


@dataclass
class Server:
    port: int
    process: Process

    def url(self, is_far: bool = False) -> str:
        return f"redis://127.0.0.1:{self.port + FAR * is_far}"

    @cached_property
    def client(self) -> Redis:
        return Redis.from_url(self.url(), decode_responses=True, socket_timeout=PATIENCE_SECONDS)

    def ask(self, *words: object) -> Any:
        return self.client.execute_command(*words)  # type: ignore[no-untyped-call]

    def info(self) -> dict[str, Any]:
        return dict(self.ask("INFO"))

    def cpu_seconds(self) -> float:
        info = self.info()
        return float(info["used_cpu_user"]) + float(info["used_cpu_sys"])

    def is_idle(self) -> bool:
        info = self.info()
        return bool(info["lazyfree_pending_objects"] == info["aof_rewrite_in_progress"] == 0)


@dataclass
class Cluster:
    primaries: list[Server]
    replicas: list[Server]

    @property
    def servers(self) -> list[Server]:
        return self.primaries + self.replicas

    def primary_of(self, tag: str) -> Server:
        return self.primaries[crc_hqx(tag.encode(), 0) % SLOTS * len(self.primaries) // SLOTS]

    def used_memory(self) -> int:
        return sum(int(primary.info()["used_memory"]) for primary in self.primaries)

    def commands_so_far(self) -> int:
        return sum(int(primary.info()["total_commands_processed"]) for primary in self.primaries)

    def configure(self, name: str, value: object) -> None:
        for server in self.servers:
            server.ask("CONFIG", "SET", name, value)

    def settle(self) -> None:
        """Waits for deleted keys to be freed, and empties the append-only files of them."""
        for server in self.servers:
            until("Redis to free memory", server.is_idle)
            server.ask("BGREWRITEAOF")
        for server in self.servers:
            until("Redis to rewrite its file", server.is_idle)

    def form(self) -> None:
        count = len(self.primaries)
        for index, primary in enumerate(self.primaries):
            first, following = -(-index * SLOTS // count), -(-(index + 1) * SLOTS // count)
            primary.ask("CLUSTER", "ADDSLOTSRANGE", first, following - 1)
            primary.ask("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        # Gossip would get there too, but takes seconds.
        for index, server in enumerate(self.servers):
            for other in self.servers[:index]:
                server.ask("CLUSTER", "MEET", "127.0.0.1", other.port)
        until("the servers to meet", lambda: not any("handshake" in view for view in self._views()))
        for primary, replica in zip(self.primaries, self.replicas, strict=True):
            replica.ask("CLUSTER", "REPLICATE", primary.ask("CLUSTER", "MYID"))
        until("the cluster to form", self._is_formed)

    def _views(self) -> Iterator[str]:
        return (server.ask("CLUSTER", "NODES") for server in self.servers)

    def _is_formed(self) -> bool:
        return (
            all(primary.info().get("slave0", {}).get("state") == "online" for primary in self.primaries)
            and all(view.count("slave") == len(self.replicas) and "slave - " not in view for view in self._views())
            and all("cluster_state:ok" in server.ask("CLUSTER", "INFO") for server in self.servers)
        )


@contextmanager
def local_cluster(primaries: int) -> Iterator[Cluster]:
    with ExitStack() as stack:
        ports = islice(filter(is_free, random.sample(PORTS, len(PORTS))), 2 * primaries)
        servers = [Server(p, stack.enter_context(running("redis-server", "--port", str(p), *FLAGS))) for p in ports]
        if len(servers) < 2 * primaries:
            raise BenchError("too few free ports on loopback")
        for server in servers:
            server.process.wait_for("Ready to accept")
        cluster = Cluster(servers[:primaries], servers[primaries:])
        cluster.form()
        yield cluster


def is_free(port: int) -> bool:
    try:
        for offset in (0, FAR, 10_000):
            socket.create_server(("127.0.0.1", port + offset)).close()
    except OSError:
        return False
    return True
