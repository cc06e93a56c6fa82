/* Note how each compiler and linker ends, even where a build discards its output and exit code.
 *
 * /etc/ld.so.preload loads this library into every process of a step. In other programs, and in
 * those that a compiler starts, it does nothing. command_watch.py reads the events. Each field of
 * an event ends with a zero byte, and the event with a record separator:
 *
 *   began, PID, FOLDER, PROGRAM, then SIZE and ARGUMENT for each argument.
 *       SIZE is that of the file which the argument names, or -1.
 *   ended, PID, STATUS
 *   ldd
 *       The step has listed a program's libraries, and so has seen this one.
 *
 * scripts/build_watcher.py builds it. It is shipped built, since cudabox installs with no compiler.
 */

#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENTS "/cudabox/commands/events"
#define OUTERMOST "CUDABOX_COMPILER_PID" /* tells a compiler's children that they are such */
#define END_OF_EVENT '\x1e'

__attribute__((used)) static const char built_from[] = "sources: " SOURCES_DIGEST;

static const char *const compilers[] = {
    "nvcc", "ptxas", "nvlink", "fatbinary", "cc", "c++", "gcc", "g++", "clang", "clang++",
    "gfortran", "flang", "nvc", "nvc++", "nvfortran", "icx", "icpx", "ld", NULL,
};

static const char *file_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* x86_64-linux-gnu-g++-12 and ld.gold are compilers or linkers, and clang-format is not. */
static int is_compiler(const char *program) {
    const char *part = file_name(program);
    while (*part) {
        size_t length = strcspn(part, "-.");
        int is_last = part[length] != '-' || (part[length + 1] >= '0' && part[length + 1] <= '9');
        for (const char *const *name = compilers; is_last && *name; name++)
            if (strlen(*name) == length && !strncmp(*name, part, length)) return 1;
        part += length + (part[length] != 0);
    }
    return 0;
}

/* One write, so that the events of a parallel build do not mix. */
static void append_event(const char *event, size_t size) {
    int events = open(EVENTS, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (events < 0) return;
    (void)!write(events, event, size);
    close(events);
}

static void note_exit(int status, void *unused) {
    char event[64];
    append_event(event, sprintf(event, "ended%c%d%c%d%c%c", 0, getpid(), 0, status, 0, END_OF_EVENT));
}

/* An older glibc has no `stat` to link with. */
static long size_of(const char *path) {
    struct stat status;
    return syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 ? status.st_size : -1;
}

static void note_command(const char *pid, const char *folder, char **arguments) {
    char *event;
    size_t size;
    FILE *fields = open_memstream(&event, &size);
    if (!fields) return;
    fprintf(fields, "began%c%s%c%s%c%s%c", 0, pid, 0, folder, 0, file_name(arguments[0]), 0);
    while (*++arguments) fprintf(fields, "%ld%c%s%c", size_of(*arguments), 0, *arguments, 0);
    fputc(END_OF_EVENT, fields);
    fclose(fields);
    append_event(event, size);
    free(event);
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void note_start(int count, char **arguments) {
    /* ldd is a script, so the program is a shell. `ldd --version` lists nothing. */
    if (count > 2 && !strcmp(file_name(arguments[1]), "ldd") && *arguments[count - 1] != '-')
        append_event("ldd\0\x1e", 5);
    if (count < 2 || !is_compiler(arguments[0])) return;
    char pid[16], folder[PATH_MAX];
    snprintf(pid, sizeof pid, "%d", getpid());
    /* A wrapper such as ccache may become the compiler, which then has the same PID. */
    const char *outermost = getenv(OUTERMOST);
    if ((outermost && strcmp(outermost, pid)) || !getcwd(folder, sizeof folder)) return;
    setenv(OUTERMOST, pid, 1);
    note_command(pid, folder, arguments);
    on_exit(note_exit, NULL);
}

/* The C library cannot be called while the loader is still relocating. */
static int contains(const char *text, const char *piece) {
    for (; *text; text++) {
        int at = 0;
        while (piece[at] && text[at] == piece[at]) at++;
        if (!piece[at]) return 1;
    }
    return 0;
}

static void do_nothing(void) {}

/* AddressSanitizer refuses to run unless it is the first library, not counting the kernel's own,
 * whose name starts with `linux-`. Such a name lets a program pass and fail as it would unwatched.
 * The check comes before all constructors. Only the resolver of an indirect function runs sooner. */
static void (*step_aside_for_asan(void))(void) {
    for (struct link_map *each = _r_debug.r_map; each && each->l_next; each = each->l_next)
        if (each->l_ld == _DYNAMIC && contains(each->l_next->l_name, "asan"))
            each->l_name = "linux-cudabox-command-watcher.so";
    return do_nothing;
}

static void resolved_at_load(void) __attribute__((ifunc("step_aside_for_asan")));
__attribute__((used)) static void (*const forces_resolving)(void) = resolved_at_load;
