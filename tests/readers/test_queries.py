"""The SQL in docs/queries.md runs, on the Hub of tests/it/pipeline/readers.rs."""

import contextlib
import re
from pathlib import Path

import duckdb
import pytest

DOC = (Path(__file__).parents[2] / "docs/queries.md").read_text()
QUERIES = dict(re.findall(r"^##? (.+?)\n.*?```sql\n(.*?)```", DOC, re.MULTILINE | re.DOTALL))
RELEASE = "https://github.com/OWNER/REPO/releases/download/data-2027-01-01"


@pytest.fixture(scope="module")
def ask(output, tmp_path_factory):
    release = tmp_path_factory.mktemp("release")
    for file in [output / "manifest.json", *output.glob("parquet/limits/*")]:
        (release / file.name.replace("part", "limits-part")).symlink_to(file)
    with contextlib.chdir(output), duckdb.connect() as db:
        db.execute(QUERIES["Querying the Parquet"])

        def answer(words):
            (query,) = (sql for title, sql in QUERIES.items() if words in title)
            return db.execute(query.replace(RELEASE, str(release))).fetchall()

        yield answer


@pytest.mark.parametrize("title", list(QUERIES)[1:])
def test_each_question_has_an_answer(ask, title):
    assert ask(title)


def test_answers_follow_from_the_hub(ask):
    assert ask("Count models") == [(3, 2, 3)]
    # Qwen2.5-7B: 28 layers of 4 KV heads of 128.
    assert [row[1:] for row in ask("cache per token")] == [("gqa", 1, 56.0)]
    # Every tensor of the file is Q4_K: 144 bytes for 256 weights.
    assert ask("How many bits") == [("fan", 1, 4.5)]
    assert ("ok", "exact", None, 2, 83.33) in ask("missing or guessed")
    assert dict(ask("share of downloads"))["rtx-4090-24gb"] >= 83.3
