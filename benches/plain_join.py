"""Prints how many million cells per CPU second a plain polars join makes of a finished output's `needs` and `devices`.

    python3 benches/plain_join.py OUTPUT

This is the best alternative to a build that we know. It gets the estimates for nothing, and its speed formula is crude.
"""

import sys
import tempfile
import time
from pathlib import Path

import polars as pl

KEYS = ["repo", "variant", "profile", "basis", "context"]
# From the best verdict to the worst, the column of `needs` with the least memory for it.
VERDICTS = {"comfortable": "comfortable_from_bytes", "fits": "fits_from_bytes", "tight": "low_bytes"}


def cells(needs: pl.LazyFrame, devices: pl.LazyFrame) -> pl.LazyFrame:
    memory = pl.col("usable_bytes")
    verdict = pl.lit("wont_fit")
    for name, least in reversed(VERDICTS.items()):
        verdict = pl.when(memory >= pl.col(least)).then(pl.lit(name)).otherwise(verdict)
    return needs.join(devices, on="platform").select(
        *KEYS,
        "device",
        verdict=verdict,
        headroom_mib=(memory - pl.col("high_bytes")) // 2**20,
        tokens_per_s=pl.when(memory >= pl.col("low_bytes")).then(pl.col("bandwidth_gb_s") * 1e9 // pl.col("low_bytes")),
    )


def main() -> None:
    tables = Path(sys.argv[1], "parquet")
    needs = pl.read_parquet(tables / "needs", columns=[*KEYS, "platform", "high_bytes", *VERDICTS.values()])
    devices = pl.read_parquet(tables / "devices.parquet")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "fit.parquet")
        started = time.process_time()
        cells(needs.lazy(), devices.lazy()).sink_parquet(file)
        cpu_seconds = time.process_time() - started
        print(f"{pl.scan_parquet(file).select(pl.len()).collect().item() / cpu_seconds / 1e6:.1f} M")


if __name__ == "__main__":
    main()
