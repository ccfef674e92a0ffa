"""Measures seckill against its peers on a local Redis Cluster. Tables go to stdout, and progress to stderr."""

import argparse
import json
import os
import resource
import shutil
import signal
import sys
import time
from dataclasses import asdict
from pathlib import Path

from .chart import scale_out_chart
from .cluster import local_cluster
from .load import CONNECTIONS
from .method import Method, Section
from .process import BenchError, stolen_seconds
from .report import section_report, targets_report
from .sections import ALIASES, ONLY_ON_REQUEST, SECTIONS
from .stage import Programs, Stage
from .targets import TARGETS

PRIMARIES = 3
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", "target"), "release")
SECTIONS_THAT_NEED = {
    "oha": {"latency", "overload", "webhooks", "wide-lines"},
    "haproxy": {"shop-instances"},
    "valgrind": {"cost"},
}


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench ARGS=…", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all but the last two)")
    add("--rounds", type=int, default=5, help="turns for each arm (default: %(default)s)")
    add("--seconds", type=float, default=2, help="of load in each turn (default: %(default)s)")
    add("--jvm-warm-up", type=int, default=200_000, metavar="ORDERS", help="unmeasured (default: %(default)s)")
    add("--long-sale", type=int, default=1_000_000, metavar="ORDERS", help="its size (default: %(default)s)")
    add("--idle-products", type=int, default=10_000, metavar="N", help="(default: %(default)s)")
    add("--share", type=float, default=0.025, help="of a core for each Redis in scale-out (default: %(default)s)")
    add("--seckill", type=Path, default=RELEASE / "seckill", metavar="FILE", help="(default: %(default)s)")
    add("--before", type=Path, metavar="FILE", help="an earlier build, which the section carts runs too")
    add("--peers", type=Path, default=RELEASE / "examples", metavar="FOLDER", help="(default: %(default)s)")
    add("--json", type=Path, default=Path("target/bench.json"), metavar="FILE", help="(default: %(default)s)")
    flags = parser.parse_args()

    named = [ALIASES.get(name, name) for name in flags.sections]
    flags.sections = named or [name for name in SECTIONS if name not in ONLY_ON_REQUEST]
    if unknown := [name for name in flags.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}. There are {', '.join(SECTIONS)}")
    if min(flags.rounds, flags.seconds, flags.jvm_warm_up, flags.long_sale // 10) <= 0:
        parser.error("--rounds, --seconds and --jvm-warm-up must be above 0, and --long-sale at least 10")
    if flags.idle_products < 0 or not 0.001 <= flags.share <= 1:
        parser.error("--idle-products must not be negative, and --share must be from 0.001 to 1")
    if sys.platform != "linux":
        parser.error("it reads CPU time and memory from /proc, so it needs Linux")
    tools = [tool for tool, sections in SECTIONS_THAT_NEED.items() if sections & set(flags.sections)]
    for program in ["redis-server", "wrk", flags.seckill.resolve(), *tools]:
        if not shutil.which(program):
            parser.error(f"cannot find the program {program}")
    return flags


def run(flags: argparse.Namespace) -> None:
    method = Method(flags.rounds, flags.seconds, flags.jvm_warm_up, flags.long_sale, flags.idle_products, flags.share)
    programs = Programs(flags.seckill.resolve(), flags.peers.resolve(), flags.before and flags.before.resolve())
    sections: dict[str, Section] = {}
    with local_cluster(PRIMARIES) as cluster:
        redis, cores = cluster.primaries[0].info()["redis_version"], len(os.sched_getaffinity(0))
        print(
            f"Redis {redis}, {PRIMARIES} primaries and {PRIMARIES} replicas with append-only files, "
            f"{CONNECTIONS} connections, all on {cores} cores. Rounds: {method.rounds}. Figures are medians, "
            "with the lowest and highest. CPU time is for each order, or each answer where the stock runs out.\n"
        )
        for name in flags.sections:
            print(name, file=sys.stderr)
            began, stolen = time.monotonic(), stolen_seconds()
            with Stage(cluster, programs) as stage:
                sections[name] = SECTIONS[name](stage, method)
            sections[name].stolen = (stolen_seconds() - stolen) / (time.monotonic() - began)
            print(section_report(name, sections[name]), flush=True)
            save(flags.json, {"redis": redis, "cores": cores, **asdict(method)}, sections)
            if name == "scale-out":
                flags.json.with_suffix(".svg").write_text(scale_out_chart(sections[name], method.share))
    print(targets_report(sections), end="")


def save(path: Path, method: dict[str, object], sections: dict[str, Section]) -> None:
    measured = [(target, target.measure(sections[target.section])) for target in TARGETS if target.section in sections]
    targets = [
        {"measure": target.name, "bound": target.bound, "target": target.value, "rounds": rounds}
        | {"met": target.is_met(rounds)}
        for target, rounds in measured
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    arms = {name: section.arms for name, section in sections.items()}
    figures = {name: found for name, section in sections.items() if (found := section.figures or section.counts)}
    report = {**method, "targets": targets, "sections": arms, "figures": figures}
    path.write_text(json.dumps(report, default=asdict, indent=1))


def main() -> None:
    flags = parse_flags()
    # So that the servers are stopped on the way out.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    # The usual soft limit is too low for 15,000 connections, and the load tools inherit it.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16_384), most_files))
    try:
        run(flags)
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: stopped before the end")


main()
