"""One command to Redis. A run sends thousands, and starting redis-cli for each would take a minute."""

import socket
from typing import BinaryIO

from .process import PATIENCE_SECONDS, BenchError


def ask(port: int, *words: object) -> str:
    """An array comes back as lines."""
    parts = [str(word).encode() for word in words]
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as server, server.makefile("rb") as replies:
        server.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts))
        return read(replies)


def read(replies: BinaryIO) -> str:
    line = replies.readline().decode().rstrip()
    match line[:1], line[1:]:
        case "+" | ":", text:
            return text
        case "$", length if length != "-1":
            return replies.read(int(length) + 2)[:-2].decode()
        case "*", count:
            return "\n".join(read(replies) for _ in range(int(count)))
        case _:
            raise BenchError(f"Redis answered {line!r}")
