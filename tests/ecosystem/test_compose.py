import os
import re
import shutil
import subprocess
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
import yaml

import prometheus
from processes import ROOT, SECKILL, succeed, until
from service import http
from stack import compose_config

DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services():
    return compose_config()["services"]


def lasts_on(service):
    return service.get("restart") == "unless-stopped"


def test_every_image_is_pinned(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    for image in images + re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+", image), image


def test_ports_are_published_on_loopback_alone(services):
    hosts = {port.get("host_ip") for service in services.values() for port in service.get("ports", [])}
    assert hosts == {"127.0.0.1"}


def test_no_service_starts_before_what_it_needs_is_ready(services):
    for service in services.values():
        for name, dependency in service.get("depends_on", {}).items():
            lasts = lasts_on(services[name])
            assert dependency["condition"] == ("service_healthy" if lasts else "service_completed_successfully")


def test_up_can_wait_for_every_service(services):
    """`up --wait` fails on a service with its health check off, and on one that ends while nothing waits for that."""
    awaited = {name for service in services.values() if lasts_on(service) for name in service.get("depends_on", {})}
    for name, service in services.items():
        if lasts_on(service):
            assert not service.get("healthcheck", {}).get("disable"), name
        else:
            assert name in awaited or "load" in service.get("profiles", []), name
        assert "ulimits" not in service


@pytest.mark.parametrize("variables", [{}, {"SECKILL_SUBNET": "192.168.77"}])
def test_each_redis_keeps_its_own_address_and_volume(variables):
    config = compose_config(**variables)
    [network] = config["networks"]["default"]["ipam"]["config"]
    servers = [service for name, service in config["services"].items() if name.startswith("redis-")]
    addresses = {ip_address(server["networks"]["default"]["ipv4_address"]) for server in servers}
    volumes = {mount["source"] for server in servers for mount in server["volumes"] if mount["target"] == "/data"}
    assert len(addresses) == len(volumes) == 6
    for address in addresses:
        assert address in ip_network(network["subnet"]) and address not in ip_network(network["ip_range"])


def test_grafana_is_given_the_dashboards_and_their_data_source(services):
    mounts = {mount["target"]: Path(mount["source"]) for mount in services["grafana"]["volumes"]}

    def provisioned(kind: str) -> dict:
        [file] = mounts[f"/etc/grafana/provisioning/{kind}"].iterdir()
        return yaml.safe_load(file.read_text())

    [provider] = provisioned("dashboards")["providers"]
    [source] = provisioned("datasources")["datasources"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    scraping = yaml.safe_load((ROOT / "deploy/prometheus.yml").read_text())["global"]
    assert mounts[provider["options"]["path"]] == ROOT / "grafana/dashboards"
    assert f'"uid": "{source["uid"]}"' in (mounts[str(home.parent)] / home.name).read_text()
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert source["jsonData"]["timeInterval"] == scraping["scrape_interval"]


def test_the_image_does_not_run_as_root():
    assert re.search(r"^USER [1-9]\d*", DOCKERFILE.rpartition("\nFROM ")[2], re.MULTILINE)


def test_the_build_context_has_every_file_that_the_binary_is_made_of(tmp_path):
    everything, *exceptions = (ROOT / ".dockerignore").read_text().split()
    assert everything == "*"
    for path in (line.removeprefix("!") for line in exceptions):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / path).is_dir() else shutil.copy)(ROOT / path, tmp_path / path)
    # Unlike `cargo metadata`, this fails on every manifest that a build would.
    subprocess.run(["cargo", "fetch", "--locked", "--target", "host-tuple"], cwd=tmp_path, check=True)

    rule = Path(f"{SECKILL}.d").read_text().partition(": ")[2].strip()
    sources = [os.path.relpath(path.replace("\\ ", " "), ROOT) for path in re.split(r"(?<!\\) ", rule)]
    assert "src/http/page/index.html" in sources
    assert [path for path in sources if not (tmp_path / path).exists()] == []


def test_the_cluster_has_three_primaries_each_with_a_replica_and_an_append_only_file(stack):
    ports = [str(port) for name, port in stack.ports.items() if name.startswith("redis-")]
    reports = [succeed("redis-cli", "-p", port, "info").split() for port in ports]
    assert sum("role:master" in report and "connected_slaves:1" in report for report in reports) == 3
    assert sum("aof_enabled:1" in report for report in reports) == 6


def test_it_starts_with_a_product_on_sale(stack):
    assert stack.service.product("101")["available"] == 100


def test_one_port_leads_to_both_instances(stack):
    product = stack.service.create(stock=20)
    for buyer in range(20):
        stack.service.buy(product, f"buyer-{buyer}")
    query = f'seckill_purchases_total{{product="{product}", outcome="created"}}'
    until("a scrape of all orders", lambda: sum(prometheus.now(stack, query)) == 20)
    assert len(prometheus.now(stack, f"{query} > 0")) == 2


def test_with_an_instance_down_the_sale_goes_on_and_an_alert_is_raised(stack):
    product = stack.service.create(stock=10)
    stack.stop("seckill-2")
    for buyer in range(10):
        stack.service.buy(product, f"buyer-{buyer}")
    alert = f'ALERTS{{alertname="SeckillInstanceDown", instance="127.0.0.1:{stack.ports["seckill-2"]}"}}'
    until("the alert", lambda: prometheus.now(stack, alert))
    stack.up()


def test_a_second_up_finds_the_cluster_and_its_orders(stack):
    product = stack.service.create(stock=10, segments=6)
    order = stack.service.buy(product, "ann", quantity=7)
    stack.down()
    stack.up()
    # As in any restart of a whole cluster, a replica may first have to take over.
    until("every segment", lambda: http.get(f"{stack.service.url}/products/{product}").ok)
    assert stack.service.call("GET", "orders", order["order_id"]) == order
    stack.service.buy(product, "bob", quantity=3)
    assert stack.service.product(product)["state"] == "sold_out"
