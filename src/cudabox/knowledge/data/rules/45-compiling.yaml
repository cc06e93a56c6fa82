# Compile errors that take knowledge.

format: 1
rules:

- name: nvrtc-include-path
  traits: same-without-gpu
  match: 'catastrophic error: (cannot|could not) open source file "(?P<header>[^"]+)"'
  kind: compile-flags
  phase: run
  cause: NVRTC is not told where `{header}` is; it searches no folder by itself
  advice: Pass -I$CUDA_HOME/include, or the header's folder, to nvrtcCompileProgram.
  also: '(?i)nvrtc|cupy|jitify'
  installers: Set CUDA_PATH to a toolkit of the CUDA version that the package was built for, or install the wheel with those headers, such as nvidia-cuda-runtime-cu12.
- name: missing-header
  traits: absence
  match: 'fatal error: (?P<header>[^\s:'']+): No such file|fatal error: ''(?P<header2>[^'']+)'' file not found|error.*cannot open source file "(?P<header3>[^"]+)"|Cannot open include file: ''(?P<header4>[^'']+)'''
  phase: compile
  ask: missing-header
- name: no-such-member
  twin: undeclared-name
  match: 'error: (class|struct|namespace|enum) "(?P<scope>[^"]+)" has no (member|field)( class| template)? "(?P<name>\w+)"|error: ''(?P<scope2>[^'']+)''( \{aka ''[^'']+''\})? has no member named ''(?P<name2>\w+)''|error: no (member|type|template) named ''(?P<name3>\w+)'' in (namespace )?''(?P<scope3>[^'']+)''|error: ''(?P<name4>\w+)'' (is not a member of|in namespace) ''(?P<scope4>[^'']+)''|error C2039: ''(?P<name5>\w+)''\s?: is not a member of ''(?P<scope5>[^'']+)''|error: (?=.*incomplete type)[^''"]*[''"](const |struct |class )*(?P<scope6>std)::(?P<name6>array|tuple|[io]?(string|f)stream)\b'
  phase: compile
  ask: undeclared-name
- name: undeclared-name
  match: '(error( \w+)?: |^(?=identifier "))(identifier "(?P<name>\w+)" is undefined(?! in device)|''(std::)?(?P<name2>\w+)''(:)? (was not declared|undeclared|does not name a type|has not been declared|identifier not found)|(unknown type name|use of undeclared identifier|implicit declaration of function|call to undeclared function|no template named) ''(?P<name3>\w+)''|(?P<name4>\w+) is not a template|there are no arguments to ''(?P<name5>\w+)'')'
  phase: compile
  ask: undeclared-name
- name: cccl-base-class
  match: 'error: (not a class or struct name|expected template-name|expected class-name)'
  near: '\b(?P<scope>thrust|cub)::(?P<name>\w+)'
  phase: compile
  ask: undeclared-name
- name: clash-with-toolkit
  match: '\(\d+\): error: (function|invalid redeclaration of type name) "(?P<name>atomic[A-Z]\w*|__\w+|h[a-z0-9]{2,6}|operator\S+?)(\(.*)?" (has already been defined|\(declared at)'
  kind: architecture
  phase: compile
  weak: true
  cause: the project defines `{name}`, which CUDA itself has for this architecture or version
  advice: Guard the project's definition with __CUDA_ARCH__ or CUDART_VERSION, or remove it. For atomicAdd on double, that is `#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600`.
  fix: arch <60 | cuda older
- name: version-guard
  traits: told-by-its-words
  match: 'error: (#error|static assertion failed).*(CUDA|[Tt]oolkit|nvcc).{0,30}\b\d\d?\.\d'
  kind: toolkit
  phase: compile
  cause: the source itself refuses this CUDA version
  advice: Use a version that its message asks for.
  fix: cuda newer | cuda older
- name: operator-of-the-toolkit
  match: 'error: more than one operator .* matches these operands'
  near: 'cuda_(fp16|bf16)\.h'
  kind: toolkit
  phase: compile
  cause: the project defines an operator for half or bfloat16, which CUDA has itself on every architecture since 12.2
  advice: Guard the project's own with `#if CUDART_VERSION < 12020`, or give -D__CUDA_NO_HALF_OPERATORS__.
  fix: nvcc -D__CUDA_NO_HALF_OPERATORS__ | cuda <12.2
- name: macro-clash
  match: ': error: macro ["''](?P<name>(?:nvtx(?P<of_nvtx>))?\w+)["''] (passed|requires) \d'
  near: '^(?!/usr/|/opt/)(?P<place>\S+?:\d+)[:\d]*: note: macro .* defined here'
  when: owner=toolkit|system|dependency
  kind: project
  phase: compile
  weak: true
  cause: the project's macro `{name}`, defined at {place}, clashes with a function of that name in a header that is included after it
  advice: Rename the macro, or define it after the includes. Newer toolkits include more, as CUB does NVTX unless CCCL_DISABLE_NVTX is defined.
  fix: compile -DCCCL_DISABLE_NVTX{of_nvtx} | cuda older
- name: wrong-execution-space
  traits: told-by-its-words
  match: 'error: (calling a __(host|device)__ function.* is not allowed|identifier "[^"]+" is undefined in device code)'
  kind: project
  phase: compile
  weak: true
  guess: true
  cause: device code uses a function or variable that is host-only, or the reverse
  advice: Mark a function __host__ __device__, or call CUDA's own (floorf for std::floor); a constexpr one needs --expt-relaxed-constexpr. Pass a variable as an argument, or make it a macro or __constant__, since MSVC keeps even a const one on the host. If it builds for others, use their CUDA and library versions.
- name: compile-error
  traits: any-compile-error told-by-its-words
  match: '(:\d+|\(\d+\)) ?: (catastrophic )?error( [A-Z]\d+)?: (?!\(-\d+[:)]|Assertion |possibly undefined macro|Libtool library|function \w.* failed with error)(?P<message>.*)|^\W*(error ?: )?(?P<message2>identifier "\w+" is undefined.*)'
  phase: compile
  ask: compile-error
