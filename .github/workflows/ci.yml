name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/tokparity-tests
            ~/.cache/huggingface/hub
          key: tests-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('vocabs/models.toml', 'fixtures/copies.py') }}
      - run: .ci/run

  parity:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - impl: builtin
            known: ""
          - impl: llama.cpp@9222
            known: fixtures/known/llama.cpp@9222.toml
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          models: vocabs/models.toml
          impl: ${{ matrix.impl }}
          known: ${{ matrix.known }}
          artifact: parity-${{ matrix.impl }}

  # Fails when the newest build differs from 9222, for better or worse.
  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          models: vocabs/models.toml
          impl: llama.cpp@latest
          known: fixtures/known/llama.cpp@9222.toml
          suite: full
          seed: ${{ github.run_number }}
          artifact: nightly
