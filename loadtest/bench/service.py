"""What the driver needs of anything that it measures."""

import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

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
    id: str = field(default_factory=lambda: f"sale-{secrets.token_hex(4)}")


@dataclass
class Books:
    sold: int
    # Purchases that got neither an order nor "sold out".
    failures: int
    violations: list[str]


class Service(ABC):
    def __init__(self, process: Process) -> None:
        self.process = process
        self.url = process.wait_for(r"Listening on (\S+)\n")[1]

    @abstractmethod
    def create(self, product: Product) -> None: ...

    @abstractmethod
    def audit(self, product: Product) -> Books | None:
        """`None` if it keeps no books."""

    @abstractmethod
    def delete(self, product: Product) -> None: ...
