"""Usage: build.py FOLDER. Writes each dashboard there as JSON."""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

import locks
import sale


def write_dashboards(folder: Path) -> None:
    for name, builder in {"sale": sale.build(), "locks": locks.build()}.items():
        dashboard = builder.build()
        for number, panel in enumerate(dashboard.panels or [], start=1):
            panel.id_val = number
        (folder / f"{name}.json").write_text(JSONEncoder(sort_keys=True, indent=1).encode(dashboard) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_dashboards(Path(sys.argv[1]))
