name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # The oldest that the package supports, and the image's.
        node: ["20.19", "24"]
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade tests build an earlier commit.
          fetch-depth: 0
      - uses: actions/setup-node@v7
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The test rig installs the control plane from conda-forge with it.
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
      - run: docker build --tag rota .
      - run: docker run --rm --read-only --cap-drop=ALL --network=none rota --version
