format: 1
rules:
  - name: site-module
    match: 'cannot find -l(?P<library>\w+)'
    near: load the module
    also: '^site: (?P<site>\w+)'
    unless: module loaded
    warnings: false
    weak: false
    kind: environment
    phase: link
    cause: "{site} keeps lib{library} in a module"
    advice: Run `module load cuda`.
