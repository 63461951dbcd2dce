name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # .ci/run needs root on Debian.
    container:
      image: python:3.11-bookworm
      # Tests kill process groups and wait for them, so something has to reap the orphans.
      options: --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # .ci/run installs MySQL with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
