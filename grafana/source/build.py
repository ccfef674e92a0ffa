"""Usage: build.py FOLDER. Writes each dashboard there as JSON."""

import json
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

import locks
import sale

# The SDK writes for a newer Grafana than the one that compose pins.
SCHEMA_VERSION = 41
NEWER_FIELDS = {"links": {"placement"}, "variables": {"auto", "auto_count", "auto_min"}}


def for_the_pinned_grafana(text: str) -> str:
    board = json.loads(text) | {"schemaVersion": SCHEMA_VERSION}
    for kind, items in {"links": board["links"], "variables": board["templating"].get("list", [])}.items():
        for item in items:
            for field in NEWER_FIELDS[kind]:
                del item[field]
    return json.dumps(board, sort_keys=True, indent=1) + "\n"


def write_dashboards(folder: Path) -> None:
    for name, builder in {"sale": sale.build(), "locks": locks.build()}.items():
        dashboard = builder.build()
        for number, panel in enumerate(dashboard.panels or [], start=1):
            panel.id_val = number
        (folder / f"{name}.json").write_text(for_the_pinned_grafana(JSONEncoder().encode(dashboard)))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_dashboards(Path(sys.argv[1]))
