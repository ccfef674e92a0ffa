"""What it costs to fit into a shop: buyers' tokens, and webhooks."""

import json
import re
import subprocess
import tempfile
import threading
import time
from base64 import urlsafe_b64encode
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import quantiles

from .load import ClosedLoop, FixedRate
from .method import Method, Section, announce
from .process import BenchError, Process, output_of, running, until, unused_port
from .seckill import HTTP, Seckill
from .service import PLENTY, Product
from .stage import Stage
from .turn import Arm

ISSUER = "https://id.example/"
RETURNING_BUYERS = 500
SLOW_ENDPOINT_US = 100_000
# Orders a second while the delay of their webhooks is measured.
STEADY_RATE = 300
ENDPOINT_DOWN_SECONDS = 10


def base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def sign_in(stage: Stage, method: Method) -> Section:
    """Orders a second from 500 buyers who come again and again, each with an RS256 token or with none"""
    folder = Path(stage.enter_context(tempfile.TemporaryDirectory(prefix="seckill-bench-")))
    key, key_set, tokens, nothing = (folder / name for name in ("key.pem", "jwks.json", "tokens", "nothing"))
    output_of("openssl", "genrsa", "-out", str(key), "2048")
    modulus = bytes.fromhex(output_of("openssl", "rsa", "-in", str(key), "-noout", "-modulus").partition("=")[2])
    key_set.write_text(json.dumps({"keys": [{"kty": "RSA", "kid": "1", "n": base64url(modulus), "e": "AQAB"}]}))

    def header_of(user: int) -> str:
        claims = {"iss": ISSUER, "aud": "shop", "sub": f"buyer-{user:08}", "exp": int(time.time()) + 3_600}
        parts = ({"alg": "RS256", "kid": "1"}, claims)
        signed = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", key], input=signed.encode())
        return f"Authorization: Bearer {signed}.{base64url(signature)}\n"

    tokens.write_text("".join(map(header_of, range(1, RETURNING_BUYERS + 1))))
    nothing.write_text("Accept: */*\n" * RETURNING_BUYERS)
    load, product = method.flat_out, Product(limit_per_user=PLENTY)
    # The stage trusts `user_id`, as the warm-up needs. A token that is sent is checked all the same.
    checking = stage.seckill("replicated", "--jwt-jwks", str(key_set), "--jwt-issuer", ISSUER, "--jwt-audience", "shop")
    arms = [
        Arm("no token", stage.seckill("replicated"), replace(load, returning=nothing), product),
        Arm("JWKS", checking, replace(load, returning=tokens), product),
    ]
    return method.in_turns(arms)


def webhooks(stage: Stage, method: Method) -> Section:
    """Webhooks for a backlog of the long sale's size, and for a steady sale"""
    seckill, product, endpoint = stage.seckill("replicated"), Product(), stage.ceiling().urls[0]
    figures = {"ms from an order to its webhook, p99": delay(stage, seckill, method)}
    announce(f"making {method.long_sale:,} orders")
    seckill.create(product)
    ClosedLoop(requests=method.long_sale).run(seckill.urls, product.id, 1)

    slow, dead = unused_port(), unused_port()
    proxy = running(
        stage.programs.peers / "delay-proxy", str(SLOW_ENDPOINT_US), f"{slow}:{endpoint.rpartition(':')[2]}"
    )
    stage.enter_context(proxy).wait_for("Listening")
    for name, url in (("a local endpoint", endpoint), ("one that takes 100 ms", f"http://127.0.0.1:{slow}")):
        with Stage(stage.cluster, stage.programs) as own:
            figures[f"a second, to {name}"] = rate(own.sink(f"{url}/purchase", "--webhook-from", "start"), method)
    with Stage(stage.cluster, stage.programs) as own:
        sink = own.sink(f"http://127.0.0.1:{dead}/", "--webhook-from", "start")
        time.sleep(ENDPOINT_DOWN_SECONDS)
        figures["events behind, with the endpoint down"] = metric(sink, "seckill_sink_lag")
        figures["MiB, with the endpoint down"] = sink.peak_memory_mib()
    # Every later deletion would wait for these sinks, which have stopped for good.
    for known in json.loads(seckill.call("GET", "/sinks"))["sinks"]:
        seckill.call("DELETE", f"/sinks/{known['id']}")
    seckill.delete(product)
    return Section(figures=figures)


def rate(sink: Process, method: Method) -> float:
    sink.wait_for("posting events")
    time.sleep(1)
    began, before = time.monotonic(), metric(sink, "seckill_sink_events_total")
    time.sleep(method.rounds * method.seconds)
    delivered = metric(sink, "seckill_sink_events_total") - before
    if metric(sink, "seckill_sink_failures_total"):
        raise BenchError(f"webhooks failed:\n{sink.log()[-2000:]}")
    return delivered / (time.monotonic() - began)


def delay(stage: Stage, seckill: Seckill, method: Method) -> float:
    delays: dict[str, float] = {}

    class Receiver(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"]
            delays.setdefault(order["order_id"], time.time() - datetime.fromisoformat(order["created_at"]).timestamp())
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Receiver) as server, Stage(stage.cluster, stage.programs) as own:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own.callback(server.shutdown)
        seckill.create(product := Product())
        own.sink(f"http://127.0.0.1:{server.server_port}/").wait_for("posting events")
        made = FixedRate(method.rounds * method.seconds, STEADY_RATE).run(seckill.urls, product.id, 1).acknowledged
        until("every webhook", lambda: len(delays) == made)
        seckill.delete(product)
    return 1e3 * quantiles(delays.values(), n=100)[-1]


def metric(sink: Process, family: str) -> float:
    with HTTP.open(sink.wait_for(r"Listening on (\S+)\n")[1] + "/metrics") as answer:
        return float(re.findall(rf"^{family}{{.*}} (\S+)", answer.read().decode(), re.MULTILINE)[0])
