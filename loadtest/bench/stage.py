"""Starts the service and its peers on one cluster, and stops them."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .cluster import Cluster
from .peers import LUA_TAG, Ceiling, LuaPeer, RedissonPeer
from .process import Process, running
from .seckill import Seckill

Durability = Literal["primary", "replicated"]
REPLICAS_AWAITED = {"primary": "0", "replicated": "1"}
REDISSON_BUILD = Path(__file__).resolve().parents[2] / "target/redisson-peer"
# The collector with the best throughput, and a heap that need not grow.
JVM_FLAGS = ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g", "-Dio.netty.leakDetection.level=disabled")


@dataclass
class Programs:
    seckill: Path
    # Cargo's folder of examples.
    peers: Path


class Stage(ExitStack):
    def __init__(self, cluster: Cluster, programs: Programs) -> None:
        super().__init__()
        self.cluster, self.programs = cluster, programs

    def seckill(self, durability: Durability, *flags: str) -> Seckill:
        redis = ",".join(server.url for server in self.cluster.primaries)
        fixed = ("--listen", "127.0.0.1:0", "--redis", redis, "--min-replicas", REPLICAS_AWAITED[durability])
        return Seckill(self._start(self.programs.seckill, "serve", "--durability", durability, *fixed, *flags))

    def ceiling(self) -> Ceiling:
        return Ceiling(self._start(self.programs.peers / "ceiling-peer"))

    def lua(self, durability: Durability) -> LuaPeer:
        arguments = (self.cluster.primary_of(LUA_TAG).url, REPLICAS_AWAITED[durability])
        return LuaPeer(self._start(self.programs.peers / "lua-peer", *arguments), self.cluster)

    def redisson(self, durability: Durability) -> RedissonPeer:
        classes = f"{REDISSON_BUILD}/classes:{REDISSON_BUILD}/dependency/*"
        arguments = (self.cluster.primaries[0].url, REPLICAS_AWAITED[durability])
        return RedissonPeer(self._start("java", *JVM_FLAGS, "-cp", classes, "peer.Main", *arguments), self.cluster)

    def _start(self, *command: str | Path) -> Process:
        return self.enter_context(running(*command))
