# Reads the registries from the engines' newest releases, and repeats the CPU measurements with them. A job fails when
# something differs from what is committed, and its summary says what. Then put the new version in
# tools/versions.toml, and run:
#
#     python -m tools.registries
#     tools/probes/run llama-cpp --write   # or mlx, or transformers
#     cargo run --no-default-features --example accuracy
name: Drift

on:
  schedule:
    - cron: "41 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    # Naming the shell turns on pipefail.
    shell: bash

jobs:
  registries:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        engine: [llama-cpp, mlx, ollama, transformers, vllm]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: python3 -m tools.registries --newest --check "$ENGINE" | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          ENGINE: ${{ matrix.engine }}

  probes:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        engine: [llama-cpp, mlx, transformers]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: matrix.engine == 'llama-cpp'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: tools/probes/run --newest "$ENGINE" --sample 60 | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          ENGINE: ${{ matrix.engine }}
