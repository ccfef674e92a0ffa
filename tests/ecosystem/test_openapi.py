import sys
from pathlib import Path

from processes import succeed

SCHEMATHESIS = [
    Path(sys.executable).with_name("schemathesis"),
    "--config-file",
    Path(__file__).with_name("schemathesis.toml"),
]


def test_the_service_does_what_its_spec_says(demo, tmp_path):
    order = demo.buy(demo.create(stock=1_000, hold_seconds=900), "ann")["order_id"]
    command = [*SCHEMATHESIS, "run", f"{demo.url}/openapi.json", "--no-color"]
    print(succeed(*command, folder=tmp_path, TOKEN=demo.token, ORDER_ID=order))
    assert demo.call("GET", "orders", order)["status"] != "held", "the order's routes were not reached"
