"""Real programs on loopback, which end when the tests do."""

import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
SECKILL = str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/seckill")
PATIENCE = 60

# Kills the program's group once our end of the pipe closes, which covers a killed test run.
TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null'
# Nothing of the caller's environment should steer the programs under test.
INHERITED = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}

T = TypeVar("T")


class Process:
    def __init__(self, command: list[str], folder: Path, environment: dict[str, str] | None = None):
        self.log_path = folder / "output.log"
        with self.log_path.open("w") as log:
            self.child = subprocess.Popen(
                ["sh", "-c", TETHER, "sh", *command],
                cwd=folder,
                env=INHERITED | (environment or {}),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self) -> str:
        return self.log_path.read_text()

    def wait_for(self, what: str, condition: Callable[[], T]) -> T:
        def while_running() -> T:
            assert self.child.poll() is None, f"it ended before {what}:\n{self.log()}"
            return condition()

        return until(what, while_running)

    def stop(self) -> int:
        self.child.terminate()
        try:
            return self.child.wait(PATIENCE)
        finally:
            self.child.stdin.close()


def run(*command: str | Path, folder: Path = ROOT, **environment: str) -> subprocess.CompletedProcess[str]:
    """Both outputs are in `stdout`."""
    return subprocess.run(
        command,
        cwd=folder,
        env=INHERITED | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=5 * PATIENCE,
    )


def succeed(*command: str | Path, folder: Path = ROOT, **environment: str) -> str:
    result = run(*command, folder=folder, **environment)
    assert result.returncode == 0, result.stdout
    return result.stdout


def until(what: str, condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE} s for {what}"
        time.sleep(0.1)
    return result


def free_ports(count: int) -> list[int]:
    """Each also has a free port 10,000 above it, for Redis's gossip. The kernel hands out neither."""
    candidates = random.sample(range(20_000, 22_700), 20 * count)
    return [port for port in candidates if is_free(port) and is_free(port + 10_000)][:count]


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
        return True


def call(*command, folder):
    """With the caller's environment, which says where packages come from."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
