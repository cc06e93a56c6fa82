# yaml-language-server: $schema=../docs/recipe.schema.json
# Which gcc does each toolkit accept? Every pair is compiled, whatever the tables say.
name: compilers
source: kernel

matrix:
  cuda: [12.2, 12.4, 12.6, 12.9, 13.2]
  gcc: ">=11,<=15"

steps:
  - name: compile
    run: nvcc saxpy.cu -o saxpy

known-failures:
  - when:
      - {cuda: "<=12.3", gcc: ">12"}
      - {cuda: "<=12.6", gcc: ">13"}
      - {cuda: "<=12.9", gcc: ">14"}
    step: compile
    matches: unsupported GNU version
    reason: the toolkit's host_config.h refuses a gcc that is newer than it knows
