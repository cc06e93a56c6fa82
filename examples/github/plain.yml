# The whole matrix in one job. Copy it to .github/workflows/, and fill in OWNER and REF.
name: CUDA
on: [push, pull_request]
permissions:
  contents: read

jobs:
  cudabox:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # for a build that asks git for its version
          submodules: recursive
      - id: cudabox
        uses: OWNER/cudabox@REF
        with:
          recipe: cudabox.yaml
      - if: ${{ !cancelled() && steps.cudabox.outputs.results }}
        uses: actions/upload-artifact@v7
        with:
          name: cudabox
          path: ${{ steps.cudabox.outputs.results }}
          overwrite: true
