# Copy this to .github/workflows/, and name your copy of Boundwatch in `uses`.
name: Boundwatch
on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  actions: read # upload-sarif needs it in a private repository
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: recursive
      - uses: actions/cache@v4
        with:
          path: ~/.cache/boundwatch/builds
          key: boundwatch-${{ github.sha }}
          restore-keys: boundwatch-
      - id: boundwatch
        env:
          BOUNDWATCH_CACHE_SIZE: 4G
        uses: your-organisation/boundwatch@main
        with:
          url: ${{ vars.BOUNDWATCH_URL }}
          token: ${{ secrets.BOUNDWATCH_TOKEN }}
      # Leave this step out where code scanning is off, as it is in a private repository unless you pay for it.
      - if: ${{ !cancelled() && steps.boundwatch.outputs.status != 'error' && github.event_name == 'push' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.boundwatch.outputs.sarif }}
