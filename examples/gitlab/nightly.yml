# Tries the newest CUDA. When the project fails with it, finds the first that breaks it,
# and leaves a patch among the artifacts if it finds one.
# Copy it to .gitlab-ci.yml, and add a pipeline schedule.
include:
  - local: .gitlab/cudabox.yml

nightly:
  extends: .cudabox
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    GOOD_CUDA: "12.9" # a version that the project works with
  script:
    - |
      mkdir -p .cudabox/reports
      rm -f "${RECIPE%.*}.lock" # or it could hold `latest` at an old release
      code=0
      cudabox run "$RECIPE" --set cuda=latest --json > .cudabox/reports/latest.json || code=$?
      # Exit code 3, as for a download that failed, says nothing about the project.
      if [ "$code" = 1 ]; then
        cell=$(python -I -c '
      import json, sys
      failed = [c for c in json.load(sys.stdin)["cells"] if c["status"] == "failed"]
      print(next((c["id"] for c in failed if not c["expected"]), ""))
      ' < .cudabox/reports/latest.json)
        if [ -n "$cell" ]; then
          cudabox bisect "$RECIPE" --set cuda=latest --cell "$cell" \
            --good "$GOOD_CUDA" --bad latest --report .cudabox/reports/bisect.md || true
          cudabox fix "$RECIPE" --set "cuda=$GOOD_CUDA" --set cuda=latest --keep-toolchain --time 30m \
            --patch .cudabox/reports/fix.patch || true
        fi
      fi
      exit "$code"
