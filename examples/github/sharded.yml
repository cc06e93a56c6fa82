# A job for each toolchain, and one that merges them: require that last one for pull requests.
# Copy it to .github/workflows/, and fill in OWNER and REF.
name: CUDA
on: [push, pull_request]
permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.cudabox.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
      - id: cudabox
        uses: OWNER/cudabox@REF
        with:
          command: matrix
          recipe: cudabox.yaml
          args: --max-shards 20

  shard:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # for a build that asks git for its version
          submodules: recursive
      - id: cudabox
        uses: OWNER/cudabox@REF
        with:
          recipe: ${{ matrix.recipe }}
          shard: ${{ matrix.shard }}
          args: ${{ matrix.args }}
          annotate: false # the report does, once for all shards
      - if: ${{ !cancelled() && steps.cudabox.outputs.results }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ strategy.job-index }}
          path: ${{ steps.cudabox.outputs.results }}
          overwrite: true

  report:
    needs: shard
    if: always() # a required job that is skipped counts as passed
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - id: cudabox
        uses: OWNER/cudabox@REF
        with:
          command: report
          runs: ${{ runner.temp }}/shards
      - if: ${{ !cancelled() && steps.cudabox.outputs.results }}
        uses: actions/upload-artifact@v7
        with:
          name: cudabox
          path: ${{ steps.cudabox.outputs.results }}
          overwrite: true
