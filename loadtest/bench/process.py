"""The programs that a run starts. Their CPU time and memory are read from Linux's /proc."""

import os
import re
import secrets
import socket
import subprocess
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 120
ADMIN_TOKEN = secrets.token_hex(32)
WEBHOOK_SECRET = "whsec_" + b64encode(secrets.token_bytes(32)).decode()
# So that no setting of the caller's steers the service.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SECKILL_")}
ENVIRONMENT |= {"SECKILL_ADMIN_TOKEN": ADMIN_TOKEN, "SECKILL_WEBHOOK_SECRET": WEBHOOK_SECRET}


class BenchError(Exception):
    pass


@dataclass
class Process:
    child: subprocess.Popen[bytes]
    log_path: Path

    def log(self) -> str:
        return self.log_path.read_text()

    def wait_for(self, pattern: str) -> re.Match[str]:
        until(f"{self.child.args!r} to start", lambda: self.child.poll() is not None or re.search(pattern, self.log()))
        if found := re.search(pattern, self.log()):
            return found
        raise BenchError(f"{self.child.args!r} ended:\n{self.log()}")

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_memory_mib(self) -> float:
        return int(Path(f"/proc/{self.child.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def running(*command: str | Path) -> Iterator[Process]:
    """In a folder of its own, which goes when it does."""
    with tempfile.TemporaryDirectory(prefix="seckill-bench-") as folder:
        log_path = Path(folder, "output.log")
        with log_path.open("w") as log:
            child = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=log, stderr=log)
        try:
            yield Process(child, log_path)
        finally:
            child.kill()
            child.wait()


def stolen_seconds() -> float:
    """For how long so far, on average, a virtual machine's host has kept each of its cores from it."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def output_of(*command: str | Path, seconds: float = PATIENCE_SECONDS) -> str:
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=seconds)
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.05)


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
