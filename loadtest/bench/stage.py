"""Starts the service and its peers on one cluster, and stops them."""

import signal
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeVar

from .cluster import FAR, Cluster
from .peers import LUA_TAG, Ceiling, LuaPeer, PostgresPeer, RedissonPeer
from .process import ADMIN_TOKEN, Process, is_listening, running, until, unused_port
from .seckill import Seckill
from .service import Service

S = TypeVar("S", bound=Service)
Durability = Literal["primary", "replicated"]
REPLICAS_AWAITED = {"primary": "0", "replicated": "1"}
REDISSON_BUILD = Path(__file__).resolve().parents[2] / "target/redisson-peer"
# The collector with the best throughput, and a heap that need not grow.
JVM_FLAGS = ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g", "-Dio.netty.leakDetection.level=disabled")
# With the proxy's own time, a round trip is then a little over a millisecond longer.
DELAY_US = 1_000
RUN_POSTGRES = Path(__file__).resolve().parents[2] / "src/sandbox/run-postgres.sh"
# Every table fits in memory, and no checkpoint falls on a turn. Commits stay durable.
POSTGRES_FLAGS = ("--shared_buffers=512MB", "--max_wal_size=4GB", "--checkpoint_timeout=1h")
BALANCER_SETTINGS = (
    *("global", "nbthread 1", "maxconn 2000", "listen shop", "mode http", "balance roundrobin", "http-reuse always"),
    *("timeout connect 5s", "timeout client 30s", "timeout server 30s"),
)


@dataclass
class Programs:
    seckill: Path
    # Cargo's folder of examples.
    peers: Path
    # An earlier build, to compare with.
    before: Path | None = None


class Stage(ExitStack):
    """A service on it has this many instances, and reaches Redis through the delay proxy if it is far."""

    def __init__(self, cluster: Cluster, programs: Programs, instances: int = 1, is_far: bool = False) -> None:
        super().__init__()
        self.cluster, self.programs, self.instances, self.is_far = cluster, programs, instances, is_far
        # A program that runs each instance.
        self.launcher: tuple[str, ...] = ()
        if is_far:
            routes = (f"{server.port + FAR}:{server.port}" for server in cluster.primaries)
            self.enter_context(running(programs.peers / "delay-proxy", str(DELAY_US), *routes)).wait_for("Listening")

    def seckill(self, durability: Durability, *flags: str) -> Seckill:
        redis = ",".join(server.url(self.is_far) for server in self.cluster.primaries)
        fixed = ("--listen", "127.0.0.1:0", "--redis", redis, "--min-replicas", REPLICAS_AWAITED[durability])
        command = (self.programs.seckill, "serve", "--trust-user-id", "--durability", durability, *fixed, *flags)
        return Seckill(self._start(*command), self.cluster)

    def sink(self, webhook: str, *flags: str) -> Process:
        redis = ",".join(server.url(self.is_far) for server in self.cluster.primaries)
        fixed = ("--redis", redis, "--metrics-listen", "127.0.0.1:0")
        return self._start(self.programs.seckill, "sink", "--webhook", webhook, *fixed, *flags)[0]

    def ceiling(self) -> Ceiling:
        return Ceiling(self._start(self.programs.peers / "ceiling-peer"), self.cluster)

    def lua(self, durability: Durability) -> LuaPeer:
        arguments = (self.cluster.primary_of(LUA_TAG).url(self.is_far), REPLICAS_AWAITED[durability])
        return LuaPeer(self._start(self.programs.peers / "lua-peer", *arguments), self.cluster)

    def redisson(self, durability: Durability) -> RedissonPeer:
        classes = f"{REDISSON_BUILD}/classes:{REDISSON_BUILD}/dependency/*"
        arguments = (self.cluster.primaries[0].url(self.is_far), REPLICAS_AWAITED[durability])
        return RedissonPeer(self._start("java", *JVM_FLAGS, "-cp", classes, "peer.Main", *arguments), self.cluster)

    def postgres(self) -> tuple[PostgresPeer, PostgresPeer]:
        """The peer with one stock row, and that with a row for each unit."""
        folder, port = self.enter_context(TemporaryDirectory(prefix="seckill-bench-")), unused_port()
        server = self.enter_context(running("sh", RUN_POSTGRES, folder, str(port), ADMIN_TOKEN, *POSTGRES_FLAGS))
        self.callback(server.child.wait)
        self.callback(server.child.send_signal, signal.SIGQUIT)
        server.wait_for("ready to accept")
        url = f"postgres://shop:{ADMIN_TOKEN}@127.0.0.1:{port}/postgres"

        def peer(design: str) -> PostgresPeer:
            return PostgresPeer(self._start(self.programs.peers / "postgres-peer", url, design), self.cluster)

        return peer("one-row"), peer("unit-rows")

    def balanced(self, service: S) -> S:
        """The same instances behind HAProxy, which sends each request to the next."""
        folder, port = self.enter_context(TemporaryDirectory(prefix="seckill-bench-")), unused_port()
        servers = (f"server {index} {url.removeprefix('http://')}" for index, url in enumerate(service.urls))
        lines = (*BALANCER_SETTINGS, f"bind 127.0.0.1:{port}", *servers)
        Path(folder, "haproxy.cfg").write_text("".join(f"{line}\n" for line in lines))
        self.enter_context(running("haproxy", "-f", Path(folder, "haproxy.cfg")))
        until("HAProxy to listen", lambda: is_listening(port))
        balanced = copy(service)
        balanced.front_doors = [f"http://127.0.0.1:{port}"]
        return balanced

    def _start(self, *command: str | Path) -> list[Process]:
        return [self.enter_context(running(*self.launcher, *command)) for _ in range(self.instances)]
