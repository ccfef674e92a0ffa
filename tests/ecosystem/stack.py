"""docker-compose.yml, run with local processes in place of containers.

Commands, environments, mounted files, health checks and the order all come from the compose file.
Only addresses and paths are replaced. Grafana is left out, since no package source has it.
"""

import json
import re
import shutil
from graphlib import TopologicalSorter
from pathlib import Path

from processes import SECKILL, Process, free_ports, run, succeed
from service import Service


def compose_config(**variables: str) -> dict:
    flags = ["--env-file", "/dev/null", "--profile", "*"]
    return json.loads(succeed("docker-compose", *flags, "config", "--format", "json", **variables))


class Stack:
    def __init__(self, folder: Path):
        self.folder = folder
        self.services = compose_config()["services"]
        self.ports = dict(zip(self.services, free_ports(len(self.services)), strict=True))
        self.running: dict[str, Process] = {}
        token = self.services["seckill-1"]["environment"]["SECKILL_ADMIN_TOKEN"]
        self.service = Service(self.url("balancer"), token)

    def url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.ports[name]}"

    def up(self) -> None:
        order = TopologicalSorter({name: service.get("depends_on", {}) for name, service in self.services.items()})
        for name in order.static_order():
            if name not in self.running and name != "grafana" and "profiles" not in self.services[name]:
                self.start(name)

    def down(self) -> None:
        while self.running:
            self.running.popitem()[1].stop()

    def stop(self, name: str) -> None:
        self.running.pop(name).stop()

    def run_k6(self, script: str | None = None, **settings: str) -> str:
        service = compose_config(SCRIPT=script or "")["services"]["k6"]
        command = [self.localised("k6", word) for word in service["command"]]
        return succeed("k6", *command, "--address", "", "--quiet", **self.environment("k6"), **settings)

    def start(self, name: str) -> None:
        service, port, home = self.services[name], str(self.ports[name]), self.folder / name
        home.mkdir(exist_ok=True)
        command = [self.localised(name, word) for word in (service["entrypoint"] or []) + (service["command"] or [])]
        environment = self.environment(name)
        if name == "product":
            succeed(SECKILL, *command, **environment)
            return
        check = self.localised(name, service["healthcheck"]["test"][1]) if "healthcheck" in service else None
        if name == "cluster":
            succeed(*command)
            return
        if name.startswith("redis-"):
            command += ["--bind", "127.0.0.1", "--port", port]
            check = check.replace("redis-cli", f"redis-cli -p {port}")
        elif name.startswith("seckill-"):
            command = [SECKILL, "serve"]
            environment["SECKILL_LISTEN"] = f"127.0.0.1:{port}"
            check = "bash deploy/is-ready.sh"
        elif name == "prometheus":
            command = ["prometheus", *command, f"--web.listen-address=127.0.0.1:{port}"]
        self.running[name] = Process(command, home, environment)
        self.running[name].wait_for(
            f"{name} was healthy", lambda: run("sh", "-c", check, **environment).returncode == 0
        )

    def environment(self, name: str) -> dict[str, str]:
        return {key: self.localised(name, value) for key, value in self.services[name].get("environment", {}).items()}

    def localised(self, name: str, text: str) -> str:
        """`text` with the container's paths and addresses changed to ours."""
        text = self.with_local_addresses(name, text)
        for mount in self.services[name].get("volumes", []):
            if re.search(path := rf"(?<![\w/.-]){re.escape(mount['target'])}(?![\w.-])", text):
                text = re.sub(path, str(self.mounted(name, mount)), text)
        for config in self.services[name].get("configs", []):
            file = self.folder / config["source"]
            file.write_text(compose_config()["configs"][config["source"]]["content"])
            text = text.replace(config["target"], str(file))
        return text

    def with_local_addresses(self, name: str, text: str) -> str:
        def local(address: re.Match) -> str:
            if address[1] in ("0.0.0.0", "127.0.0.1"):
                return f"127.0.0.1:{self.ports[name]}"
            inner_port = {"redis": "6379", "prometheus": "9090"}.get(address[1].split("-")[0], "8080")
            assert address[2] == inner_port, f"nothing listens on {address[0]}"
            return f"127.0.0.1:{self.ports[address[1]]}"

        hosts = "|".join(map(re.escape, [*self.services, "0.0.0.0", "127.0.0.1"]))
        return re.sub(rf"\b({hosts}):(\d+)", local, text)

    def mounted(self, name: str, mount: dict) -> Path:
        copy, source = self.folder / name / "mounts" / mount["target"].lstrip("/"), Path(mount["source"])
        copy.parent.mkdir(parents=True, exist_ok=True)
        if mount["type"] == "bind" and source.is_dir():
            shutil.copytree(source, copy, dirs_exist_ok=True)
        elif mount["type"] == "bind":
            copy.write_text(self.localised(name, source.read_text()))
        return copy
