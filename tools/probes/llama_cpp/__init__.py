"""What llama.cpp allocates on a CUDA card, from the unchanged host code of its CUDA back end on a mock runtime.

That host code decides placement, buffer sizes and the growth of the pool. The mock leaves out the CUDA context, kernel
images, cuBLAS's own memory and the driver's rounding. LLAMA_PROBE names the folder that build.sh wrote.
"""

import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.probes import headers, tables
from tools.probes.tables import Row

BUFFER_COLUMNS = ["weights_mib", "kv_cache_mib", "state_mib", "compute_mib"]
PEAK_COLUMN = "peak_buffers_mib"
RETRY_COLUMN = "least_compute_mib"
# With no -np, llama-server has this many slots in one unified cache.
DEFAULT_SLOTS = 4
# Breakdowns are taken on the mock's default card, an H100, and full loads on an RTX 4090.
RTX_4090 = {"MOCK_CC": "89", "MOCK_SMS": "128"}


def is_full_load(row: Row) -> bool:
    return PEAK_COLUMN in row or RETRY_COLUMN in row


def probe_line(row: Row, path: Path) -> str:
    """llama-server's settings for a row, whose context is that of each sequence."""
    sequences = row.get("sequences")
    settings = {
        "path": path,
        "ctx": int(row["context"]) * int(sequences or 1),
        "slots": sequences or DEFAULT_SLOTS,
        "kv_unified": int(not sequences),
        "type_k": row.get("cache_type_k") or "f16",
        "type_v": row.get("cache_type_v") or "f16",
        "flash_attn": row.get("flash_attn") or "auto",
        "ubatch": row.get("ubatch_size") or 512,
        "swa_full": int(row.get("swa_full") == "true"),
        "gpu_layers": row.get("gpu_layers") or -1,
        "n_cpu_moe": row.get("n_cpu_moe") or 0,
        "gpus": row.get("gpus") or 1,
        "fill": int(is_full_load(row)),
        "short": int(RETRY_COLUMN in row),
    }
    return " ".join(f"{key}={value}" for key, value in settings.items()) + "\n"


def run_probe(rows: list[Row], path: Path) -> Iterator[Row]:
    """Runs rows that share a file and a number of cards in one process."""
    build = Path(os.environ["LLAMA_PROBE"])
    environment = os.environ | {"LD_PRELOAD": str(build / "libmock.so")} | (RTX_4090 if is_full_load(rows[0]) else {})
    if int(rows[0].get("gpus") or 1) > 1:
        environment["GGML_CUDA_DEVICES"] = rows[0]["gpus"]
    lines = "".join(probe_line(row, path) for row in rows)
    done = subprocess.run([build / "probe"], input=lines, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"llama.cpp failed on {rows[0]['model']}:\n{done.stderr[-2000:]}")

    for row, result in zip(rows, map(json.loads, done.stdout.splitlines()), strict=True):
        sizes = result["buffers"].get(f"CUDA{row.get('card') or 0}", [0] * len(BUFFER_COLUMNS))
        buffers = dict(zip(BUFFER_COLUMNS, map(tables.mib_text, sizes), strict=True))
        if PEAK_COLUMN in row:
            yield {PEAK_COLUMN: tables.mib_text(result["peak"])}
        elif RETRY_COLUMN in row:
            yield {RETRY_COLUMN: buffers["compute_mib"]}
        else:
            yield buffers


def measure(rows: list[Row]) -> Iterator[Row]:
    stored = tables.read_records(headers.FILE)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.gguf"
        for (model, variant, _), group in itertools.groupby(
            rows, lambda it: (it["model"], it["variant"], it.get("gpus"))
        ):
            headers.write_sparse_file(stored[model, variant], path)
            runs = list(group)
            # The mock's peak and its limit are those of the process, so each full load has its own.
            for batch in [[run] for run in runs] if is_full_load(runs[0]) else [runs]:
                yield from run_probe(batch, path)
