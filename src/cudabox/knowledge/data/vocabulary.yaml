# What a line can name, and the classes of words in which it can complain of that. A rule with
# `entity` and `complaint` takes any line that has both near each other, and gets the entity's groups.

entities:
  library: '(?<![\w+.-])(?P<file>lib[\w+.-]{1,80}?\.so(\.\d+)*)(?![\w(])'
  dll: '(?<![\w+.-])(?P<file>[\w+.*-]{1,80}\.(?i:dll))\b'
  header: '(?<![\w+./\\-])(?P<header>\w[\w+./-]{0,80}\.(h|hpp|cuh))\b(?![:(] ?\d)'
  name: '(?<![\w/-])(?!cu[A-Z]+\b|cuPy|CU(DA|DNN)_(HOME|PATH|ROOT|VISIBLE|TOOLKIT|ARCH|LAUNCH|LIB|INC|\w+_LIBRARY))(?P<name>(cu(da|blas|dnn|fft|pti|rand|solver|sparse)?[A-Z]|CU[A-Z]*_|nv(ml|tx|rtc)[A-Z])\w+)\b(?![./-]\w)'
  driver-function: '\b(?P<name>cu(?!BLAS|DNN|FFT|RAND|SOLVER|SPARSE|Solver|Py)[A-Z][a-z]\w+)\b(?![./-]\w)'
  architecture: '(?i)(?<![\w/=-])((sm|compute)[_ ]?\d{2,3}[af]?|(compute|cuda|gpu|device) (capabilit|arch)\w*|(ampere|hopper|turing|volta|blackwell) (GPUs?|or)|(this|your|current|target) (GPU|accelerator|architecture|cuda device)|gpu is|is_sm\d+|(?<=unsupported )(gpu|device|sm)|device code)\b'
  version: '(?i)(?<![\w/-])(cuda|nvcc)(( toolkit| runtime)? versions?\b|( toolkit| release)?[ >=(''v]{1,5}\d\d?(\.\d|\b))'
  toolkit: '(?i)(?<![\w.-])(?<!found, using )(nvcc|cuda[_ ]?(home|path|root|toolkit\w*|compiler|install(ation)?|sdk|dir|headers|include\w*|environment)|CMAKE_CUDA_COMPILER|CUDACXX)\b(?!/|-(?!NOTFOUND))'
  cuda: '(?i)(?<![\w/.-])cuda(?![\w/-]|[.:][\w:])|\bCUDA\d buffer'
  cudnn: '(?i)(?<![\w/.-])(lib)?cudnn(_(library|include|root)\w*)?(?![\w/-]|\.\w)'
  driver: '(?i)(?<![\w/.-])((nvidia|cuda|gpu|graphics|display)( \w+)? drivers?|drivers? (version|release|is|does)|nvml(_success)?|nvidia-smi)\b'
  gpu: '(?i)(?<![\w/.-])(gpus?|(cuda|nvidia|accelerator)[ -]''?(\w+[ -])?(devices?|cards?)|device (id|index|ordinal))(?![\w/-]|\.\w)'
  package: '(?i)(?<![\w/.-])(?P<package>(py|lib)?torch(vision|audio)?|jax(lib)?|tensorflow|triton|flash[_-]attn|xformers|mmcv(-full)?|tensorrt|nccl|cupy|numba|numpy|transformers|bitsandbytes|deepspeed|vllm|onnxruntime(-gpu)?|protobuf|apex)(?![\w/-]|\.\w)'
  host-compiler: '(?i)(?<![\w/.-])((host|c|c\+\+|cxx) compiler|CMAKE_(C|CXX)_COMPILER|(gcc|g\+\+|gnu) version)(?!\w)'

complaints:
  absent: '(?i)n[o'']t (be )?(found|located|detected|installed|present|set|defined|exist|visible)|(not|n''t|unable to|fail(ed|s) to) (auto-?)?(find|locate|detect|determine)|no such file|(?<![\w-])missing\b|\bno ([\w/+-]+ ){0,5}(found|detected|available|present)|\bno (visible|usable|supported|compatible|available|valid|suitable|working)\b|found: NO|-NOTFOUND|cannot found|unknown (?=compute|cuda|gpu)|must be (explicitly )?(set|provided|specified)(?! when)|\bno tool named|at least (1|one) (?=gpu|cuda)|requires (?=cudnn\W*( [a-z]|$))|failed checking for|failure finding'
  unloadable: '(?i)(not|n''t|unable to|failed to|error( while)?) (be )?(load|open|dlopen|import)|(load|dlopen)\w* (failed|error)|\bimport(ing)? (\S+ ){1,2}fail'
  unusable: '(?i)unavailable|n[o'']t (availab|functional|usable|working|able to use)|(not|n''t|unable to|failed to) (\w+/)?(init\w*|use|access|query|get|communicate|retrieve|enumerate)|init\w* (failed|failure)|failed to init|is_available\(\)\W+(is |returned )?False|\bis invalid|NVML_SUCCESS =='
  undeclared: '(?i)undefined|undeclared|not (been )?declared|unknown (type )?name|could not determine (kind of name|what)|unresolved'
  unsupported: '(?i)unsupported|not (currently |yet )?(supported|compatible|compiled for)|binaries compatible with|to be true, but got false|(does ?n[o'']t|no longer) support|incompatible|only (support|available|works)|supported only|no device code'
  outdated: '(?i)too (old|low)|outdated|is older|at least|minimum|or (higher|later|newer|above|greater)|and (above|up|later)|(requires?|needs?)\b.{0,30}(>=|\d\.\d|\d{3}\b|sm_?\d|capabilit)|\d\+? (is |are )?(required|needed)|(update|upgrade) (your|the)'
  mismatched: '(?i)mismatch|n[o'']t match|differs? from|different (\w+ ){0,2}versions?|conflicting|inconsistent|(built|compiled|linked) (against|with|for) .{0,40}\bbut\b|\bbut (the|loaded|found|running)\b.{0,40}version'
  exhausted: '(?i)out.of.memory|\bOOM\b|(not enough(?!.{0,20}\?)|insufficient|no available) (\w+ ){0,2}(memory|vram)|(failed|unable) to alloc|cannot alloc|alloc\w* failed'
  invalid: '(?i)invalid|out of range|duplicate'
  failed: '(?i)error|fail|fatal|assert|exception'
  left-out: '(?i)n[o'']t (been )?(built|compiled|build|linked|configured) (with|against|for)|(built|compiled) without|(not enabled|disabled) in this build|support (is )?not (compiled|enabled)|compile with \S+ to enable|\bno (cuda|gpu) support|cpu-only (build|version)'

# Lines that show a failure and give no reason for it.
forms:
  frame: '^(File "|File \S+:\d+, in |Traceback \(|Stacktrace:|stack backtrace:|Error in \S+ \(line|(frame )?#\d+:? +\S.*(0x|\)| at )|\[\d+\] (\S+\(.*::|.* at \S+:\d+)|@ .*:\d+|at \S+(\(.*\)|:\d+)|-+> \d+ |\d+ (  +|\u2502|raise |assert ))|^\d+:? .{0,60}\b0x[0-9a-f]{10,16}( - | +[\w:]+.*(\(|\+ \d))|\)\s?\[0x[0-9a-f]+\]$|Traceback \(most recent call last|File "[^"]+", line \d+, in \S+$|\.py(:\d+)? in (\S+\(|<module>|\w+ +\W?$)|^\u2771 |^\[bt\] |^Cell In ?\['
  passed-on: '(?i)\b(build(ing)?|command|compil(ation|ing)|install(ation)?|sub-?process|process|packages?|target|recipe|task|tests?|step|job|worker|engine|script|OCI runtime|container|pip|cmake|configur(ation|ing)|sanity check)\b[^:]{0,300}?\b(failed|failure|errored|incomplete|unsuccessful(ly)?|died|terminated|no longer running|exited|returned (a )?non-zero|returned an error|(did not|didn''t) (\w+ successfully|complete)|finished with status)|\b(failed|could not|error:?) (to )?(build|compil(e|ing)|generating|solve|run custom|start container|execute goal)|Command .*(non-zero exit|failed with exit|exited with code)|^\S+'' failed$|Execution failed for|error executing|^\W*((?-i:FAILED)\b|failed +<<<|aborted +<<<)|make(\[\d+\])?: \*\*\* \[|ninja: build stopped|not remade because|\d+ errors? (detected|generated)|ld returned \d|error MSB(3721|6006|8066)|(ChildFailed|EngineDead)Error|ProcessExitedException|\.\.\. error$|mpirun (noticed|detected)|srun: error: .*Exited|no logs from conmon|This error originates|^error: [a-z]+(-[a-z]+){2,}$|error loading package|^ERROR: test\w* \(|verbose_failures|^terminate called after|Errors while running CTest|^\d+ - \S+ \(|CrashLoopBackOff|During handling of the above|above exception was'

# A status that statuses.json lacks, and how programs give one by its number, which is the last group.
statuses:
  unlisted: '\b(CU(?!DA_|BLAS_|DNN_|RAND_|SOLVER_|SPARSE_|PTI_)[A-Z]+|NV(?!RTC_)[A-Z]+|OPTIX)_(STATUS|ERROR)_(?!SUCCESS)[A-Z_]+\b'
  numbered by a library: '(?i)\b(?P<library>cu(?:blas|dnn|fft|rand|solver|sparse|pti)|nvrtc)(?!\w*\.\w).{0,160}?(?<!cuda )\b(?:error|fail(?:ure|ed)|status|code|returned)(?: with| status| error| code){0,3}\W{1,4}(\d{1,4})\b(?![.:]\d)'
  numbered by the runtime: '(?i:(?<![/\w.-])cuda \w+ failed with error (?:code )?(\d+)\b|\berror\b.{0,30}\bcuda_\w+: (\d+)$)|(?i:\bcuda error at \S+ +code ?= ?(\d+))|(?i:\bcuda\W{0,2}(?:runtime |driver |initialization )?(?:api )?(?:error|failure|err)(?: with error)?(?: code| in \w+)?\W{1,4}(\d+)\b)|\bcu(?:da)?[A-Z]\w+\b.{0,200}?(?:returned|failed with|err(?:or)?)(?: error)?(?: code)?[:=]? ?(\d+)\b|cudaSuccess.{0,4}\((\d+) vs\. 0\)|CUDA_SUCCESS == .{0,80}\(0 vs\. (\d+)\)|\bcuInit\D{1,20}(\d+)\b|\bcudaError\w*\((?:0x0*)?(\d)\)|\bcudaError_t ?= ?(\d+)'

# Advice is written for Linux. For a log from Windows, each of these patterns is replaced in turn.
windows_words:
  '[;,] (if that is it, )?in a recipe, .*?(?=\.( |$))': ''
  ', and keep that folder off .*?rpath': ''
  '^Install NCCL.*': 'NVIDIA ships no NCCL for Windows, so build without it, or in WSL.'
  '^Install it\.$': 'Install it, and give the build its include, lib and bin folders.'
  'Install lib(\S+)-dev, as Debian and Ubuntu call it': 'Install \1, as with vcpkg or conda, and give its include and lib folders'
  'Install \S+, as Debian and Ubuntu call it': 'Install it, as with vcpkg or conda, and give its folders'
  '(`torch==[^`]+`)(?!.*`torch==)( for CUDA [\d.]+( with cuDNN \d+)?)': '\1\2, from PyTorch''s own --index-url'
  '([Uu])nset LD_LIBRARY_PATH': '\1se a PATH with no other CUDA and cuDNN folders'
  'PATH, (.{0,40}?),? and LD_LIBRARY_PATH': 'PATH, \1'
  'put its folder on LD_LIBRARY_PATH': 'put its folder on PATH (in Python, os.add_dll_directory)'
  'LD_LIBRARY_PATH(?! does not)|the loader''s path': 'PATH'
  '-L\$CUDA_HOME/lib64(/stubs)?': '/LIBPATH:"%CUDA_PATH%\\lib\\x64"'
  '\$CUDA_HOME/lib64|/usr/local/cuda/bin': '%CUDA_PATH%\\bin'
  '\$CUDA_HOME is usually /usr/local/cuda; ': ''
  '\$CUDA_HOME/include(/\w+)?': '"%CUDA_PATH%\\include\1"'
  '\$CUDA_HOME': '%CUDA_PATH%'
  '(?<![\w-])(-l|lib(?=cu|nv|npp)(?!cu\+\+))(\w+)\b(?![.-]\w)': '\2.lib'
  '; before them, --as-needed drops it|, or comes too early on it| after the objects( that use it)?': ''
  ' \((in a container, use a -devel image|on WSL, [^)]*)\)': ''
  '(, and|;) `cudabox (inspect|bisect)` [^.]*': ''
  'older (gcc|host compiler)': 'older MSVC toolset (Visual Studio)'
  '(?<![\w-])(gcc|g\+\+)(?![\w-])': 'MSVC'
  '-std=c\+\+(\d\d)(?! for)': '-std=c++\1 (for cl, /std:c++\1)'
  'Its headers may also need a newer -std, such as c\+\+17|(?=Otherwise correct the source)': 'Code from Linux often needs MSVC''s /std:c++17, /Zc:__cplusplus or /permissive-, or a build in WSL. '
  '\. \.': '.'
  '`which ': '`where '
  '`ldd`': '`dumpbin /dependents`'
  '`c\+\+filt`': '`undname`'
  'with LC_ALL=C': 'with VSLANG=1033 and Visual Studio''s English language pack'

platforms:
  # A sentence of advice that still has one of these is left out for Windows.
  only_linux: '\b(DY)?LD_\w+|rpath|-Wl,|-fPI[CE]|\bapt\b|build-essential|\w-dev\b|ldconfig|ulimit|dmesg|modprobe|/dev/|glibc|\.so\b|/usr/|\bg(cc|\+\+)-|\bgdb\b|valgrind|stubs folder|[Ii]n a recipe|A container needs|Debian|^.cudabox inspect|static library must come'
