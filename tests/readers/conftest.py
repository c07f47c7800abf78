"""Other people's tools read the output folder that VRAMDEX_OUTPUT names."""

import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def output():
    return Path(os.environ["VRAMDEX_OUTPUT"]).resolve()


@pytest.fixture(scope="session")
def manifest(output):
    return json.loads((output / "manifest.json").read_text())
