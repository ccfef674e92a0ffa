"""Starts the service and its peers on one cluster, and stops them."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .cluster import FAR, Cluster
from .peers import LUA_TAG, Ceiling, LuaPeer, RedissonPeer
from .process import Process, running
from .seckill import Seckill

Durability = Literal["primary", "replicated"]
REPLICAS_AWAITED = {"primary": "0", "replicated": "1"}
REDISSON_BUILD = Path(__file__).resolve().parents[2] / "target/redisson-peer"
# The collector with the best throughput, and a heap that need not grow.
JVM_FLAGS = ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g", "-Dio.netty.leakDetection.level=disabled")
# With the proxy's own time, a round trip is then a little over a millisecond longer.
DELAY_US = 1_000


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

    def _start(self, *command: str | Path) -> list[Process]:
        return [self.enter_context(running(*command)) for _ in range(self.instances)]
