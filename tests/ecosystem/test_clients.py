"""Clients that are generated from /openapi.json, each running a sale."""

import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from processes import call
from service import http


@pytest.fixture
def folder(demo, tmp_path):
    (tmp_path / "openapi.json").write_bytes(http.get(f"{demo.url}/openapi.json").content)
    return tmp_path


def test_a_python_client(demo, folder, monkeypatch):
    flags = ["--path", "openapi.json", "--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    call("openapi-python-client", "generate", *flags, folder=folder)
    assert len(list((folder / "generated/models").iterdir())) < 100
    monkeypatch.syspath_prepend(folder)
    models = import_module("generated.models")
    client = import_module("generated").AuthenticatedClient(demo.url, demo.token, httpx_args={"trust_env": False})

    def api(operation, *arguments, **named):
        return import_module(f"generated.api.default.{operation}").sync(*arguments, client=client, **named)

    sizes = [models.VariantSettings(id=size, stock=1) for size in ("42", "43")]
    api("create_product", "python", body=models.Settings(variants=sizes, hold_seconds=600))
    order, refusal = (api("purchase", body=models.PurchaseBody("python", user_id=it, variant="42")) for it in "ab")
    assert refusal.code == models.Code.SOLD_OUT
    api("change_order", order.order_id, body=models.AmendBody(items=[models.Item("43")]))
    assert api("confirm_order", order.order_id, body=models.ConfirmBody(version=2)).status == models.Status.CONFIRMED
    assert [variant.sold for variant in api("get_product", "python").variants] == [0, 1]
    assert [event.type_ for event in api("read_events", "python").events] == ["held", "held", "confirmed"]


def test_a_typescript_client(demo, folder):
    shutil.copytree(Path(__file__).with_name("typescript"), folder, dirs_exist_ok=True)
    call("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", folder=folder)
    programs = folder / "node_modules/.bin"
    flags = ["--output", "api.d.ts", "--default-non-nullable", "false"]
    call(programs / "openapi-typescript", "openapi.json", *flags, folder=folder)
    call(programs / "tsc", "--strict", "--module", "nodenext", "--target", "es2022", "sale.ts", folder=folder)
    assert json.loads(call("node", "sale.js", demo.url, demo.token, folder=folder)) == ["sold_out", [0, 1]]
