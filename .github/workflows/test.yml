name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The tests start Docker engines and clusters of their own, which takes privileges and volumes for their data.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --volume /engines --volume /clusters
    env:
      PRIVATE_ENGINE_ROOT: /engines
      PRIVATE_CLUSTER_ROOT: /clusters
      GOFLAGS: -buildvcs=false
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The tests build the released commit.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: .github/prepare-cgroups
      - run: .ci/run
