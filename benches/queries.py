"""Times each SQL query of docs/queries.md in DuckDB, with a fresh connection for each.

    python3 benches/queries.py OUTPUT

The repo that they ask about is replaced by the least downloaded one, which no small table could answer for.
"""

import os
import re
import sys
import time
from pathlib import Path

import duckdb

GUIDE = Path(__file__).resolve().parent.parent / "docs/queries.md"
OBSCURE_REPO = "SELECT repo FROM models WHERE basis = 'exact' ORDER BY downloads, repo LIMIT 1"


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute(Path("views.sql").read_text())


def main() -> None:
    os.chdir(sys.argv[1])
    [(repo,)] = connect().execute(OBSCURE_REPO).fetchall()
    print("| Question | Seconds | Rows |\n|---|--:|--:|")
    for title, query in re.findall(
        r"^## ([^\n]*)\n[^#]*?```sql\n(.*?)```", GUIDE.read_text(), re.DOTALL | re.MULTILINE
    ):
        if "https://" in query:
            continue
        started = time.perf_counter()
        rows = connect().execute(query.replace("Qwen/Qwen3-8B", repo)).fetchall()
        print(f"| {title} | {time.perf_counter() - started:.2f} | {len(rows):,} |")


if __name__ == "__main__":
    main()
