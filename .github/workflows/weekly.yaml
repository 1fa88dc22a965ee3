name: Long suites

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    name: ${{ matrix.suite }}
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        suite: [faults, versions, simulation, vm]
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade tests build earlier commits.
          fetch-depth: 0
      - uses: actions/setup-node@v7
        with:
          node-version: "24"
          cache: npm
      - uses: mamba-org/setup-micromamba@v3
      - run: npm ci
      - if: matrix.suite != 'vm'
        run: npm run test:${{ matrix.suite }}
      # It builds a root filesystem and a network namespace, which takes root.
      - if: matrix.suite == 'vm'
        run: |
          sudo apt-get update
          sudo apt-get install --yes qemu-system-x86 mmdebstrap debian-archive-keyring buildah e2fsprogs iproute2 iptables
          sudo env "PATH=$PATH" npm run test:vm
