"""`make bench` is fair only if the peers do the service's work."""

import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from redis import Redis

from loadtest.bench import throttle
from loadtest.bench.cluster import FAR, local_cluster
from loadtest.bench.load import ClosedLoop
from loadtest.bench.process import BenchError, running
from loadtest.bench.service import Books, Product
from loadtest.bench.stage import Programs, Stage
from loadtest.bench.turn import Arm, take_turn
from processes import PATIENCE, SECKILL, succeed, until

PROGRAMS = Programs(Path(SECKILL), Path(SECKILL).with_name("examples"))


@pytest.fixture(scope="module")
def peers():
    with local_cluster(3) as cluster, Stage(cluster, PROGRAMS) as stage:
        yield {"lua": stage.lua("replicated"), "redisson": stage.redisson("replicated")}


@pytest.fixture(params=[("lua", 1), ("redisson", 1), ("redisson", 6)], ids=str)
def sale(request, peers):
    name, segments = request.param
    return Sale(peers[name], Product(stock=20, segments=segments, limit_per_user=2))


class Sale:
    def __init__(self, peer, product):
        self.peer, self.product = peer, product
        peer.create(product)

    def buy(self, user, key, quantity=1):
        body = {"product_id": self.product.id, "user_id": user, "idempotency_key": key, "quantity": quantity}
        with requests.Session() as http:
            http.trust_env = False
            reply = http.post(f"{self.peer.urls[0]}/purchase", json=body, timeout=PATIENCE)
        return reply.status_code, reply.json()

    def rush(self, purchases):
        with ThreadPoolExecutor(32) as crowd:
            replies = crowd.map(lambda purchase: self.buy(*purchase), purchases)
        return sorted(str(body.get("code", status)) for status, body in replies)

    def has_sold(self, units):
        return self.peer.audit(self.product) == Books(units, failures=0, violations=[])


def test_a_crowd_gets_exactly_the_stock_and_a_winner_can_still_retry(sale):
    status, order = sale.buy("ann", "key")
    assert (status, order["user_id"], order["status"]) == (201, "ann", "confirmed")
    assert sale.rush((f"buyer-{number}", "key") for number in range(60)) == ["201"] * 19 + ["sold_out"] * 41
    assert sale.buy("ann", "key") == (200, order)
    assert sale.has_sold(20)


def test_a_user_stops_at_the_limit(sale):
    assert sale.rush(("ann", f"key-{number}") for number in range(10)) == ["201"] * 2 + ["limit_reached"] * 8
    assert sale.has_sold(2)


def test_one_key_makes_one_order(sale):
    assert sale.rush([("ann", "key")] * 10) == ["200"] * 9 + ["201"]
    assert sale.buy("ann", "key", quantity=2) == (422, {"code": "idempotency_conflict"})
    assert sale.has_sold(1)


def test_the_lua_peer_acknowledges_nothing_that_the_replica_lacks(peers):
    sale = Sale(peers["lua"], Product())
    replicas = [replica.process.child for replica in sale.peer.cluster.replicas]
    for replica in replicas:
        replica.send_signal(signal.SIGSTOP)
    try:
        assert [sale.buy("ann", "key")[0] for _ in ("the order", "its replay")] == [503, 503]
    finally:
        for replica in replicas:
            replica.send_signal(signal.SIGCONT)
    until("the replay to be acknowledged", lambda: sale.buy("ann", "key")[0] == 200)


def test_a_turn_fails_if_an_acknowledged_order_is_not_in_the_books(peers, monkeypatch):
    peer = peers["lua"]
    audit = peer.audit

    def lose_an_order_and_audit(product):
        primary, orders = peer.cluster.primary_of("lua"), f"peer:{{lua}}:{product.id}:orders"
        primary.ask("HDEL", orders, primary.ask("HRANDFIELD", orders))
        return audit(product)

    monkeypatch.setattr(peer, "audit", lose_an_order_and_audit)
    with pytest.raises(BenchError, match="300 orders of 1 were acknowledged, and 299 units are booked"):
        take_turn(Arm("Lua", peer, ClosedLoop(requests=300)))


def test_the_bench_audits_its_arms_and_judges_their_targets(tmp_path):
    programs = ["--seckill", PROGRAMS.seckill, "--peers", PROGRAMS.peers]
    briefly = ["--rounds", "1", "--seconds", "0.2", "--json", tmp_path / "bench.json"]
    output = succeed(sys.executable, "-m", "loadtest.bench", "throughput", *programs, *briefly)
    results = json.loads((tmp_path / "bench.json").read_text())
    assert all(turn["acknowledged"] > 0 for (turn,) in results["sections"]["throughput"].values())
    assert [f"| {target['measure']} |" in output for target in results["targets"]] == [True] * 5


@pytest.mark.parametrize("design", ["seckill", "lua"])
def test_several_far_instances_hold_and_confirm_every_order(peers, design):
    cluster = peers["lua"].cluster
    with Stage(cluster, PROGRAMS, instances=2, is_far=True) as stage:
        load = ClosedLoop(requests=400, connections=16, confirms=True)
        turn = take_turn(Arm(design, getattr(stage, design)("replicated"), load, Product(hold_seconds=600)))
        assert (turn.acknowledged, turn.failures) == (400, 0)
        members = Redis.from_url(cluster.primaries[0].url(is_far=True), protocol=2).cluster("NODES")
        assert all(f"127.0.0.1:{primary.port + FAR}" in members for primary in cluster.primaries), members


@pytest.mark.parametrize("limit", [throttle.throttled, throttle.duty_cycle])
def test_a_throttled_process_gets_little_more_than_its_share(limit):
    with running("sh", "-c", "while :; do :; done") as spinner, limit([spinner.child.pid], 0.05):
        began, before = time.monotonic(), spinner.cpu_seconds()
        until("it to have run", lambda: spinner.cpu_seconds() > before + 0.1)
        assert time.monotonic() - began > 0.5


def test_the_bench_heals_backs_up_and_restores_an_audited_sale(tmp_path):
    programs = ["--seckill", PROGRAMS.seckill, "--peers", PROGRAMS.peers]
    briefly = ["--long-sale", "2000", "--json", tmp_path / "bench.json"]
    succeed(sys.executable, "-m", "loadtest.bench", "recovery", *programs, *briefly)
    figures = json.loads((tmp_path / "bench.json").read_text())["figures"]
    assert figures["recovery"]["seconds to heal 100 orders"] > 0
