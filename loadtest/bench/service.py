"""What the driver needs of anything that it measures."""

import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from .cluster import Cluster
from .process import Process

# More than any machine sells in a run.
PLENTY = 10**9


@dataclass(frozen=True)
class Product:
    """`None` is the service's default."""

    stock: int = PLENTY
    segments: int | None = None
    batch: int | None = None
    limit_per_user: int = 1
    hold_seconds: int | None = None
    opens_at: str | None = None
    paused: bool = False
    # Each one's stock. `stock` must be their sum.
    variants: tuple[int, ...] = ()
    # In place of `variants`: how many share `stock` as a pool.
    sharers: int = 0
    has_line: bool = False
    id: str = field(default_factory=lambda: f"sale-{secrets.token_hex(4)}")

    @property
    def is_shut(self) -> bool:
        return self.paused or (self.opens_at is not None and not self.has_line)

    @property
    def turns_some_away(self) -> bool:
        """Whatever is left of its stock."""
        return self.is_shut or 0 in self.variants

    @property
    def most_units(self) -> int:
        """That can be ordered. An entry needs no stock."""
        return PLENTY if self.has_line else self.stock


@dataclass
class Books:
    # Held units too, and entries that wait.
    sold: int
    # Purchases that got neither an order nor "sold out".
    failures: int
    violations: list[str]
    held: int = 0


class Service(ABC):
    """One or more instances, on one cluster."""

    def __init__(self, processes: list[Process], cluster: Cluster) -> None:
        self.processes, self.cluster = processes, cluster
        self.urls = [process.wait_for(r"Listening on (\S+)\n")[1] for process in processes]
        # Where the load goes.
        self.front_doors = self.urls

    def peak_memory_mib(self) -> float:
        return max(process.peak_memory_mib() for process in self.processes)

    @abstractmethod
    def create(self, product: Product) -> None: ...

    @abstractmethod
    def audit(self, product: Product) -> Books | None:
        """`None` if it keeps no books."""

    @abstractmethod
    def delete(self, product: Product) -> None: ...
