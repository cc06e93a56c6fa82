/* Note how each compiler and linker ends, even where a build discards its output and exit code.
 *
 * /etc/ld.so.preload loads this library into every process of a step. In other programs, and in
 * those that a compiler starts, it does nothing. command_watch.py reads the events. Each field of
 * an event ends with a zero byte, and the event with a record separator:
 *
 *   PID, FOLDER, ARGUMENT...   A command began. The first argument is the program.
 *   PID                        It exited with 0.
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
#include <unistd.h>

#define EVENTS "/cudabox/commands/events"
#define OUTERMOST "CUDABOX_COMPILER_PID" /* tells a compiler's children that they are such */
#define END_OF_EVENT '\x1e'

__attribute__((used)) static const char built_from[] = "sources: " SOURCES_DIGEST;

static const char *const compilers[] = {
    "nvcc", "ptxas", "nvlink", "fatbinary", "cc", "c++", "gcc", "g++", "clang", "clang++",
    "gfortran", "flang", "nvc", "nvc++", "nvfortran", "icx", "icpx", "ld", NULL,
};

/* Whether a part of its name is a compiler's, as in x86_64-linux-gnu-g++-12 or ld.gold. */
static int is_compiler(const char *program) {
    const char *part = strrchr(program, '/') ? strrchr(program, '/') + 1 : program;
    while (*part) {
        size_t length = strcspn(part, "-.");
        for (const char *const *name = compilers; *name; name++)
            if (strlen(*name) == length && !strncmp(*name, part, length)) return 1;
        part += length + (part[length] != 0);
    }
    return 0;
}

/* One write, so that the events of a parallel build do not mix. */
static void append_event(const char *folder, char **arguments) {
    char *event;
    size_t size;
    FILE *fields = open_memstream(&event, &size);
    if (!fields) return;
    fprintf(fields, "%d%c", getpid(), 0);
    if (folder) fprintf(fields, "%s%c", folder, 0);
    for (; folder && *arguments; arguments++) fprintf(fields, "%s%c", *arguments, 0);
    fputc(END_OF_EVENT, fields);
    fclose(fields);
    int events = open(EVENTS, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (events >= 0) {
        (void)!write(events, event, size);
        close(events);
    }
    free(event);
}

static void note_exit(int status, void *unused) {
    if (status == 0) append_event(NULL, NULL);
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void note_start(int count, char **arguments) {
    if (count < 2 || !is_compiler(arguments[0])) return;
    char pid[16], folder[PATH_MAX];
    snprintf(pid, sizeof pid, "%d", getpid());
    /* A wrapper such as ccache may become the compiler, which then has the same PID. */
    const char *outermost = getenv(OUTERMOST);
    if ((outermost && strcmp(outermost, pid)) || !getcwd(folder, sizeof folder)) return;
    setenv(OUTERMOST, pid, 1);
    append_event(folder, arguments);
    on_exit(note_exit, NULL);
}

/* The C library cannot be called this early, since AddressSanitizer intercepts it. */
static int contains(const char *text, const char *piece) {
    for (; *text; text++) {
        int at = 0;
        while (piece[at] && text[at] == piece[at]) at++;
        if (!piece[at]) return 1;
    }
    return 0;
}

/* AddressSanitizer refuses to run unless it is the first library. Waive that where only this
 * library stands before it, so that a program passes and fails as it would unwatched. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    struct link_map *library = _r_debug.r_map->l_next;
    while (library && (library->l_ld == _DYNAMIC || !contains(library->l_name, "/")))
        library = library->l_next; /* the kernel's own library has no path */
    return library && contains(library->l_name, "asan") ? "verify_asan_link_order=0" : "";
}
