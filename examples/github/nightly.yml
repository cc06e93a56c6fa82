# Tries the newest CUDA every night. When the project fails with it, finds the first that breaks it,
# and attaches a patch if it finds one.
# Copy it to .github/workflows/, and fill in OWNER and REF.
name: Newest CUDA
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  GOOD_CUDA: "12.9" # a version that the project works with

jobs:
  nightly:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # for a build that asks git for its version
          submodules: recursive
      - run: rm -f cudabox.lock # or it could hold `latest` at an old release
      - id: latest
        uses: OWNER/cudabox@REF
        with:
          recipe: cudabox.yaml
          args: --set cuda=latest
      # Exit code 3, as for a download that failed, says nothing about the project.
      - id: bisect
        if: ${{ !cancelled() && steps.latest.outputs.exit-code == '1' && steps.latest.outputs.failed-cell }}
        uses: OWNER/cudabox@REF
        with:
          command: bisect
          recipe: cudabox.yaml
          good: ${{ env.GOOD_CUDA }}
          bad: latest
          cell: ${{ steps.latest.outputs.failed-cell }}
          args: --set cuda=latest
      - id: fix
        if: ${{ !cancelled() && steps.latest.outputs.exit-code == '1' && steps.latest.outputs.failed-cell }}
        uses: OWNER/cudabox@REF
        with:
          command: fix
          recipe: cudabox.yaml
          args: --set cuda=${{ env.GOOD_CUDA }} --set cuda=latest --keep-toolchain --time 30m
      - if: ${{ !cancelled() && steps.latest.outputs.results }}
        uses: actions/upload-artifact@v7
        with:
          name: cudabox
          path: |
            ${{ steps.latest.outputs.results }}
            ${{ steps.bisect.outputs.results }}
            ${{ steps.fix.outputs.patch }}
          overwrite: true
