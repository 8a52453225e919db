name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    env:
      CONDUCTOR_LIBRARIES: ${{ github.workspace }}/../libraries
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Fetch the real libraries at their pins
        run: |
          awk '/^## /{name=$2} /^- Source:/{url=$3} /^- Commit:/{print name, url, $3}' registry/libraries.md |
          while read -r name url commit; do
            git clone -q --filter=blob:none --no-checkout "$url" "$CONDUCTOR_LIBRARIES/$name"
            git -C "$CONDUCTOR_LIBRARIES/$name" checkout -q "$commit"
          done
      - name: Allow the network namespaces of the end-to-end tests
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
