import json
import re

import kubernetes_validate
import pytest
import yaml
from joserfc.jwk import ECKey

from endpoint import endpoint
from processes import ROOT, SECKILL, Process, free_ports
from service import answers, http

FILES = sorted((ROOT / "deploy/kubernetes").iterdir())
OBJECTS = {(it["kind"], it["metadata"]["name"]): it for file in FILES for it in yaml.safe_load_all(file.read_text())}


@pytest.mark.parametrize("name", OBJECTS, ids=" ".join)
def test_each_object_fits_the_schema_of_kubernetes(name):
    assert kubernetes_validate.validate(OBJECTS[name], "1.33", strict=True)


@pytest.fixture
def key_set_url():
    key = ECKey.generate_key("P-256").as_dict(private=False, kid="only", alg="ES256")
    with endpoint(lambda *_: json.dumps({"keys": [key]}).encode()) as url:
        yield url


def test_an_instance_starts_with_its_variables_passes_its_probes_and_keeps_admins_inside(demo, key_set_url, tmp_path):
    [container] = OBJECTS["Deployment", "seckill"]["spec"]["template"]["spec"]["containers"]
    ports = dict(zip((port["name"] for port in container["ports"]), free_ports(2), strict=True))
    addresses = {f"0.0.0.0:{it['containerPort']}": f"127.0.0.1:{ports[it['name']]}" for it in container["ports"]}
    secrets = {
        "redis": demo.redis,
        "admin-tokens": "support read a-token-of-the-support-desk",
        "jwt-jwks": key_set_url,
    }
    for name, text in secrets.items():
        (tmp_path / name).write_text(text + "\n")
    in_variables = {"jwt-issuer": "https://login.shop.example", "jwt-audience": "shop"}

    def value_of(variable):
        if "valueFrom" in variable:
            return in_variables[variable["valueFrom"]["secretKeyRef"]["key"]]
        return re.sub("^/secrets", str(tmp_path), variable["value"])

    values = {it["name"]: value_of(it) for it in container["env"]}
    service = Process([SECKILL, *container["args"]], tmp_path, {k: addresses.get(v, v) for k, v in values.items()})
    for probe in (container[name]["httpGet"] for name in ("livenessProbe", "readinessProbe")):
        url = f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}"
        service.wait_for(url, lambda url=url: answers(url))

    def status(name):
        [port] = OBJECTS["Service", name]["spec"]["ports"]
        url = f"http://127.0.0.1:{ports[port['targetPort']]}/products"
        return http.get(url, headers={"Authorization": "Bearer a-token-of-the-support-desk"}).status_code

    assert (status("seckill"), status("seckill-admin")) == (404, 200)
    assert service.stop() == 0
