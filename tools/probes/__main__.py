"""Measures an engine's rows in catalog/builtin/measurements again, and prints those that differ.

A row's settings are the run, so a new row needs only those; --write fills in its figures. Without --write, the exit
status is 1 if any figure drifted. tools/probes/run installs what the engine needs and then calls this.
"""

import argparse
import importlib
import random
import sys

from tools.probes import tables
from tools.probes.tables import Row

# Each engine's module has a function `measure`, which yields the figures of each row that it is given.
PROBES = {
    "llama-cpp": (
        "llama_cpp",
        [
            "llama-cpp-held-out.csv",
            "llama-cpp-loads-held-out.csv",
            "llama-cpp-one-card.csv",
            "llama-cpp-placement.csv",
            "llama-cpp-offload.csv",
            "llama-cpp-loads.csv",
            "llama-cpp-retries.csv",
        ],
    ),
    "mlx": ("mlx_caches", ["mlx-caches.csv"]),
    "transformers": ("transformers_peaks", ["transformers-peaks-held-out.csv", "transformers-peaks.csv"]),
}
# Two roundings of one figure differ by at most this much.
TOLERANCE_MIB = 0.002


def drift(row: Row, figures: Row) -> list[str]:
    changes = []
    for column, figure in figures.items():
        if not row[column] or abs(float(figure) - float(row[column])) > TOLERANCE_MIB:
            changes.append(f"{column} was {row[column] or 'empty'} and is {figure}")
    return changes


def remeasure(module: str, name: str, sample: int | None, write: bool) -> int:
    """Returns the number of rows that drifted."""
    rows = tables.read_rows(name)
    # Loads with a projector were taken with llama-server itself, which the probe does not run.
    chosen = [index for index, row in enumerate(rows) if not row.get("mmproj")]
    if sample is not None and sample < len(chosen):
        chosen = sorted(random.Random(0).sample(chosen, sample))

    drifted = 0
    measure = importlib.import_module(f"tools.probes.{module}").measure
    for index, figures in zip(chosen, measure([rows[index] for index in chosen]), strict=True):
        row = rows[index]
        if changes := drift(row, figures):
            drifted += 1
            print(f"- {name}, line {index + 2}, {row['model']} at {row['context']}: {'; '.join(changes)}", flush=True)
            row.update(figures)
    print(f"- {name}: {drifted} of {len(chosen)} rows differ.", flush=True)
    if write:
        tables.write_rows(name, rows)
    return drifted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=PROBES)
    parser.add_argument("--only", metavar="FILE", help="one of the engine's files, such as mlx-caches.csv")
    parser.add_argument("--sample", type=int, metavar="N", help="measure N rows of each file, the same ones each time")
    parser.add_argument("--write", action="store_true", help="replace the figures in the files")
    arguments = parser.parse_args()

    module, names = PROBES[arguments.engine]
    if arguments.only and arguments.only not in names:
        parser.error(f"the files of {arguments.engine} are {', '.join(names)}")
    drifted = 0
    for name in [arguments.only] if arguments.only else names:
        drifted += remeasure(module, name, arguments.sample, arguments.write)
    sys.exit(1 if drifted and not arguments.write else 0)


if __name__ == "__main__":
    main()
