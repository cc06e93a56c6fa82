// Preloaded into every program of a compile. It notes each file, variable and program that they ask
// the C library for, and marks the compile as in doubt if they do what a note cannot describe.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "digest.h"
#include "trace.h"

#ifdef __aarch64__
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#define OLDEST_GLIBC "GLIBC_2.2.5"
#endif

// With these, a compile reports on its own run, or depends on this machine or on a plugin.
static const char *const UNREPEATABLE_OPTIONS[] = {
    "-time", "--time", "-ftime-", "-fmem-report", "-fproc-stat", "-dryrun", "--dryrun", "-###",
    "-coverage", "--coverage", "-ftest-coverage", "-fprofile", "-fauto-profile", "-fmodule",
    "-gmodules", NULL,
};

static const char *variable(const char *name) {
    size_t length = strlen(name);
    for (char **each = environ; each && *each; each++)
        if (strncmp(*each, name, length) == 0 && (*each)[length] == '=') return *each + length + 1;
    return NULL;
}

// Other libraries' constructors run before this one's, so the first note maps the trace.
static struct trace *the_trace(void) {
    static struct trace *trace;
    static bool has_tried;
    const char *number = has_tried ? NULL : variable(TRACE_VARIABLE);
    if (!number) return trace;
    has_tried = true;
    // A program may have closed the descriptor, and its number may be another file's by now.
    struct stat status;
    if (syscall(SYS_fstat, atoi(number), &status) != 0) return NULL;
    if (status.st_size != TRACE_SIZE || status.st_nlink != 0) return NULL;
    void *memory = mmap(NULL, TRACE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(number), 0);
    return trace = memory == MAP_FAILED ? NULL : memory;
}

static void doubt(void) {
    if (the_trace()) the_trace()->in_doubt = true;
}

static struct stamp stamp_now(const char *path, enum use use) {
    struct stat status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0) return stamp_of(NULL, errno);
    struct stamp stamp = stamp_of(&status, 0);
    // A second change within this tick of the clock would leave the same time, so match nothing.
    if (use & READ && stamp.changed_ns >= nanoseconds(now)) stamp.changed_ns = -1;
    return stamp;
}

static void note(enum use use, const char *name) {
    struct trace *trace = the_trace();
    if (!trace || !name) return;
    size_t size = (sizeof(struct note) + strlen(name) + 8) & ~7;
    size_t start = __atomic_fetch_add(&trace->used, size, __ATOMIC_RELAXED);
    if (sizeof *trace + start + size > TRACE_SIZE) return doubt();
    struct note *new = (struct note *)(trace->notes + start);
    strcpy(new->name, name);
    if (use != VARIABLE && use != CLOSED) new->stamp = stamp_now(name, use);
    new->use = use;
    new->size = size;
}

static void note_at(enum use use, const char *folder_descriptor, const char *path) {
    if (!path || !*path) return;  // it is about a file that is open already
    if ((int)(intptr_t)folder_descriptor != AT_FDCWD && *path != '/') doubt();
    note(use, path);
}

// A file that is not emptied first keeps what it held, which counts as reading it.
static enum use use_of_flags(const char *argument) {
    int flags = (intptr_t)argument;
    if ((flags & O_ACCMODE) == O_RDONLY) return READ;
    return flags & (O_TRUNC | O_EXCL) ? WRITTEN : READ | WRITTEN;
}

static enum use use_of_mode(const char *mode) {
    if (*mode == 'w') return WRITTEN;
    return *mode == 'a' || strchr(mode, '+') ? READ | WRITTEN : READ;
}

// Calls `visit` with the name in each folder of a search path, until that returns true.
static void search(const char *folders, const char *name, bool (*visit)(const char *)) {
    for (const char *end; folders; folders = *end ? end + 1 : NULL) {
        char path[PATH_MAX];
        end = strchrnul(folders, ':');
        int length = end - folders;
        snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", name);
        if (visit(path)) return;
    }
}

static bool try_program(const char *path) {
    bool is_program = syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
    note(is_program ? LAUNCHED : LOOKED_FOR, path);
    return is_program;
}

static void note_command(const char *name) {
    if (strchr(name, '/')) try_program(name);
    else if (variable("PATH")) search(variable("PATH"), name, try_program);
    else doubt();
}

static bool try_library(const char *path) {
    note(LOOKED_FOR, path);
    return false;
}

// The loader does not go through the C library, so what it looked for is worked out here.
static int note_library(struct dl_phdr_info *library, size_t size, void *unused) {
    const char *path = library->dlpi_name;
    if (!*path || starts_with(path, "linux-vdso.")) return 0;  // the program, and the kernel's code
    note(LOADED, path);
    search(variable("LD_LIBRARY_PATH"), basename(path), try_library);
    return 0;
}

// nvcc runs its commands through a shell, which reads variables without getenv.
static void note_expansions(const char *command) {
    while ((command = strchr(command, '$'))) {
        char name[256] = "";
        command += 1 + strspn(command + 1, "{#");
        if (sscanf(command, "%255[A-Za-z0-9_]", name) == 1) note(VARIABLE, name);
        if (strcmp(name, "MAKEFLAGS") == 0) doubt();  // entries leave it out
    }
}

static const char *this_program(void) { return (const char *)getauxval(AT_EXECFN); }

// gcc and clang ask for the local time only to expand __DATE__, __TIME__ or __TIMESTAMP__. NVIDIA's
// programs always ask, but get their source with those macros expanded.
static void note_local_time(void) {
    if (!starts_with(this_program(), TOOLKIT)) doubt();
}

// nvcc lists the temporary folder, only to remove its own files.
static void note_listing(const char *folder) {
    if (!starts_with(this_program(), TOOLKIT_FILES)) note(READ, folder);
}

__attribute__((constructor)) static void note_start(int count, char **arguments) {
    int error = errno;
    note(STARTED, this_program());
    dl_iterate_phdr(note_library, NULL);
    for (int n = 1; n < count; n++) {
        const char *word = arguments[n];
        note_expansions(word);
        for (const char *const *option = UNREPEATABLE_OPTIONS; *option; option++)
            if (starts_with(word, *option)) doubt();
        if (strcmp(word, "-Q") == 0) doubt();  // it prints timings
        if (strstr(word, "=native") || strcmp(word, "native") == 0) doubt();
        if (strcmp(word, "-") == 0 && strcmp(arguments[n - 1], "-o") != 0) doubt();
    }
    errno = error;
}

// Programs that were built for an older glibc call functions that dlsym no longer finds.
static void *original(const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    return function ? function : dlvsym(RTLD_NEXT, name, OLDEST_GLIBC);
}

// Opens for reading a file that is about to be closed, if it may be an output. Otherwise gives -1.
static int reopen_output(int descriptor) {
    char link[32], path[PATH_MAX] = "";
    struct stat status;
    if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) return -1;
    if (syscall(SYS_fstat, descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return -1;
    sprintf(link, "/proc/self/fd/%d", descriptor);
    syscall(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    if (strstr(path, "/tmpxft_") || starts_with(path, "/tmp/cc")) return -1;  // large and temporary
    return syscall(SYS_openat, AT_FDCWD, link, O_RDONLY | O_CLOEXEC);
}

// Another command may overwrite an output before the wrapper reads it. The digest tells.
static void note_output(int descriptor) {
    off_t size = lseek(descriptor, 0, SEEK_END);
    char *content = malloc(size + 1);
    if (content && pread(descriptor, content, size, 0) == size)
        note(CLOSED, named_by("", digest_of(content, size)));
    free(content);
    syscall(SYS_close, descriptor);
}

#define CLOSING(name, type, descriptor)                             \
    int name(type file) {                                           \
        static int (*function)(type);                               \
        if (!function) function = original(#name);                  \
        int error = errno, output = reopen_output(descriptor);      \
        errno = error;                                              \
        int result = function(file);                                \
        error = errno;                                              \
        if (output >= 0) note_output(output);                       \
        errno = error;                                              \
        return result;                                              \
    }
CLOSING(close, int, file)
CLOSING(fclose, FILE *, fileno(file))

// Defines a function of the C library as `action`, followed by the original. All their arguments
// are pointers or integers, which travel in the same registers, so one signature serves for all.
#define ARGUMENTS char *a, char *b, char *c, char *d, char *e, char *f
#define BEFORE(name, action)                      \
    void *traced_##name(ARGUMENTS) __asm__(#name); \
    void *traced_##name(ARGUMENTS) {              \
        static void *(*function)(ARGUMENTS);      \
        int error = errno;                        \
        if (!function) function = original(#name); \
        action;                                   \
        errno = error;                            \
        return function(a, b, c, d, e, f);        \
    }
#define BEFORE_BOTH(name, action) BEFORE(name, action) BEFORE(name##64, action)

BEFORE_BOTH(open, note(use_of_flags(b), a))
BEFORE(__open_2, note(use_of_flags(b), a))
BEFORE(__open64_2, note(use_of_flags(b), a))
BEFORE_BOTH(openat, note_at(use_of_flags(c), a, b))
BEFORE(__openat_2, note_at(use_of_flags(c), a, b))
BEFORE(__openat64_2, note_at(use_of_flags(c), a, b))
BEFORE_BOTH(fopen, note(use_of_mode(b), a))
BEFORE_BOTH(freopen, note(use_of_mode(b), a))
BEFORE_BOTH(creat, note(WRITTEN, a))
BEFORE(opendir, note_listing(a))
BEFORE_BOTH(scandir, note_listing(a))
BEFORE(rename, note(REMOVED, a); note(WRITTEN, b))
BEFORE(unlink, note(REMOVED, a))
BEFORE(remove, note(REMOVED, a))
BEFORE(unlinkat, note_at(REMOVED, a, b))

BEFORE_BOTH(stat, note(LOOKED_FOR, a))
BEFORE_BOTH(lstat, note(LOOKED_FOR, a))
BEFORE_BOTH(__xstat, note(LOOKED_FOR, b))
BEFORE_BOTH(__lxstat, note(LOOKED_FOR, b))
BEFORE_BOTH(fstatat, note_at(LOOKED_FOR, a, b))
BEFORE(statx, note_at(LOOKED_FOR, a, b))
BEFORE(access, note(LOOKED_FOR, a))
BEFORE(eaccess, note(LOOKED_FOR, a))
BEFORE(euidaccess, note(LOOKED_FOR, a))
BEFORE(faccessat, note_at(LOOKED_FOR, a, b))
BEFORE(readlink, note(LOOKED_FOR, a))
BEFORE(__readlink_chk, note(LOOKED_FOR, a))
BEFORE(readlinkat, note_at(LOOKED_FOR, a, b))
BEFORE(canonicalize_file_name, note(LOOKED_FOR, a))
BEFORE(__realpath_chk, note(LOOKED_FOR, a))
// dlsym may find the oldest realpath, which cannot allocate its result.
BEFORE(realpath, if (!b) return canonicalize_file_name(a); note(LOOKED_FOR, a))

BEFORE(execv, try_program(a))
BEFORE(execve, try_program(a))
BEFORE(posix_spawn, try_program(b))
BEFORE(execvp, note_command(a))
BEFORE(execvpe, note_command(a))
BEFORE(posix_spawnp, note_command(b))
BEFORE(system, try_program("/bin/sh"))
BEFORE(popen, try_program("/bin/sh"))
BEFORE(dlopen, note(LOADED, a))

BEFORE(getenv, note(VARIABLE, a))
BEFORE(secure_getenv, note(VARIABLE, a))

BEFORE(localtime, note_local_time())
BEFORE(localtime_r, note_local_time())
BEFORE(read, if ((int)(intptr_t)a == STDIN_FILENO) doubt())
BEFORE(chdir, doubt())
BEFORE(fchdir, doubt())
BEFORE(mkdir, doubt())
BEFORE(link, doubt())
BEFORE(symlink, doubt())
BEFORE(connect, doubt())
