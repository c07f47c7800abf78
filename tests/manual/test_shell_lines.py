"""The manual's commands that start some other program than vramdex. tests/it/pipeline/manual.rs runs the rest.

The installs are debug builds, which share the tests' compiled dependencies. With INSTALL_RELEASE=1 they are the real
ones, and take ten minutes more.
"""

import os
import re
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GUIDES = ["install", "local", "plan", "queries", "site", "nightly"]
PAGES = [ROOT / "README.md", *(ROOT / f"docs/{guide}.md" for guide in GUIDES)]
IS_RELEASE = bool(os.environ.get("INSTALL_RELEASE"))
CARGO_PROFILE = "" if IS_RELEASE else " --debug"

WHEEL = "pip wheel --wheel-dir dist ."
SMOKE_TEST = "python3 tools/smoke_test.py dist/*.whl"
UVX = "uvx vramdex --help"
PIPX = "pipx install vramdex"
FROM_PATH = "cargo install --locked --path ."
FROM_GIT = "cargo install --locked --git URL vramdex"
SERVE = "python3 -m http.server -d output/site"
DUCKDB = "duckdb -init views.sql"
# .ci/run runs this one itself.
TESTS = "cargo test"


def shell(line, folder=ROOT, **variables):
    print("$", line)
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target")} | variables
    return subprocess.check_output(line, shell=True, cwd=folder, env=environment, text=True, stdin=subprocess.DEVNULL)


def in_place_of_pypi(wheels, folder):
    return {"UV_OFFLINE": "1", "UV_FIND_LINKS": wheels, "UV_CACHE_DIR": str(folder / "uv-cache")}


def assert_runs_the_main_job(program):
    assert shell(f"python3 tools/smoke_test.py '{program}'").endswith("works.\n")


def forget_the_checkouts_build():
    """In a shared target folder, cargo would take it for the build of any copy of the crate."""
    shell("cargo clean -q -p vramdex" + (" --release" if IS_RELEASE else ""))


def test_no_command_of_the_manual_is_left_out():
    prose = "\n".join(re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL) for page in PAGES)
    lines = {line.split(" #")[0].strip() for line in re.findall(r"^    (\w.*)", prose, re.MULTILINE)}
    others = {line for line in lines if not line.startswith(("vramdex ", "cargo run -- "))}
    assert others == {WHEEL, SMOKE_TEST, UVX, PIPX, FROM_PATH, FROM_GIT, SERVE, DUCKDB, TESTS}


@pytest.fixture(scope="module")
def wheels():
    for old_wheel in ROOT.glob("dist/*.whl"):
        old_wheel.unlink()
    shell(WHEEL, MATURIN_PEP517_ARGS="--locked" if IS_RELEASE else "--locked --profile dev")
    return str(ROOT / "dist")


@pytest.fixture(scope="module")
def built(wheels, tmp_path_factory):
    """A folder in which the program that pipx installed has run the main job."""
    folder = tmp_path_factory.mktemp("pipx")
    homes = {name: str(folder / name) for name in ["PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR"]}
    shell(PIPX, folder, PIPX_DEFAULT_BACKEND="uv", **in_place_of_pypi(wheels, folder), **homes)
    shell("PIPX_BIN_DIR/vramdex run", folder, HF_HUB_OFFLINE="1")
    return folder


def test_the_wheel_runs_the_main_job(wheels):
    assert shell(SMOKE_TEST).endswith(".whl works.\n")


def test_uvx_runs_the_wheel(wheels, tmp_path):
    assert "Usage: vramdex" in shell(UVX, tmp_path, **in_place_of_pypi(wheels, tmp_path))


def test_the_calculator_is_served(built):
    line = f"{SERVE} --bind 127.0.0.1 0"
    options = {"cwd": built, "env": os.environ | {"PYTHONUNBUFFERED": "1"}, "start_new_session": True}
    with subprocess.Popen(line, shell=True, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            address = re.search(r"http://[\d.:]+/", server.stdout.readline())[0]
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert fetch(address).read() == (built / "output/site/index.html").read_bytes()
            assert fetch(f"{address}app/vramdex.wasm").headers["Content-Type"] == "application/wasm"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def test_duckdb_opens_the_views(built):
    query = "SELECT DISTINCT supported FROM hub_limits WHERE repo = 'Qwen/Qwen3-8B' AND device = 'rtx-4090-24gb'"
    assert "true" in shell(f'{DUCKDB} -csv -c "{query}"', built / "output").split()


def test_cargo_installs_from_the_checkout(tmp_path):
    shell(FROM_PATH + CARGO_PROFILE, CARGO_INSTALL_ROOT=str(tmp_path))
    assert_runs_the_main_job(tmp_path / "bin/vramdex")


def test_cargo_installs_from_a_git_url(tmp_path):
    # A copy also has the changes that are not committed yet.
    shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".git", "target", "node_modules", "output"))
    shell("git init -q && git add -A && git -c user.name=test -c user.email= commit -qm copy", tmp_path / "copy")
    forget_the_checkouts_build()
    shell(FROM_GIT.replace("URL", (tmp_path / "copy").as_uri()) + CARGO_PROFILE, CARGO_INSTALL_ROOT=str(tmp_path))
    assert_runs_the_main_job(tmp_path / "bin/vramdex")


def test_the_published_crate_holds_every_file_that_is_compiled_in(tmp_path):
    shell("rm -f target/package/*.crate && cargo package -q --locked --allow-dirty --no-verify")
    shell(f"tar -xzf target/package/*.crate -C '{tmp_path}' --strip-components 1")
    forget_the_checkouts_build()
    shell(FROM_PATH + CARGO_PROFILE, tmp_path, CARGO_INSTALL_ROOT=str(tmp_path))
    assert_runs_the_main_job(tmp_path / "bin/vramdex")
