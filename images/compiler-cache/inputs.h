// Describes what a compile used, as that is now. Equal descriptions give equal results.
#pragma once

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>

#include "buffer.h"
#include "digest.h"
#include "trace.h"

// The programs whose every input the tracer sees, by the names of their real files.
static const char *const KNOWN_PROGRAMS[] = {
    "*[/-]gcc", "*[/-]gcc-[0-9]*", "*[/-][gc]++", "*[/-]g++-[0-9]*", "*[/-]cc", "*/cc1",
    "*/cc1plus", "*[/-]as", "*/clang", "*/clang++", "*/clang-[0-9]*", "*/clang++-[0-9]*", "*/dash",
    "*/bash", "*/rm", "*/nvcc", "*/cudafe++", "*/cicc", "*/ptxas", "*/fatbinary", NULL,
};
// No step can change these, and a compile's key stands for all that is in them.
static const char *const SYSTEM_FOLDERS[] = {"/usr/*", "/bin/*", "/lib/*", "/lib64/*", NULL};
static const char *const OWN_FOLDERS[] = {
    WRAPPERS "*", TOOLKIT_FILES "*", "/opt/gcc-[0-9]*", "/opt/clang-[0-9]*",
    "/opt/cudabox/clang/*", NULL,
};

// Whether the compile is nvcc's. Only then does its key stand for the toolkit too.
static bool is_nvcc;

static bool matches(const char *const *patterns, const char *text) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0) return true;
    return false;
}

static bool is_script(const char *path) {
    char start[2] = "";
    int descriptor = open(path, O_RDONLY);
    bool is_binary = read(descriptor, start, sizeof start) == sizeof start && start[0] != '#';
    close(descriptor);
    return !is_binary;
}

// Programs and libraries are too large to read each time, so the key must stand for them.
static bool is_covered_by_key(const char *real, bool is_program) {
    if (is_program && !matches(KNOWN_PROGRAMS, real)) return false;
    if (matches(OWN_FOLDERS, real)) return true;
    if (starts_with(real, TOOLKIT) && !is_nvcc) return false;
    return matches(SYSTEM_FOLDERS, real) && !(is_program && is_script(real));
}

// Whether a text asks for this machine's processor, or has a pragma that compares files' times.
static bool is_unrepeatable(const char *text, size_t size) {
    const char *end = text + size;
    for (const char *at = text; (at = memmem(at, end - at, "dependency", 10)); at++) {
        const char *before = at;
        while (before > text && strchr(" \t\r\n\\", before[-1])) before--;
        if (before - text >= 3 && memcmp(before - 3, "GCC", 3) == 0) return true;
        if (before - text >= 5 && memcmp(before - 5, "clang", 5) == 0) return true;
    }
    return memmem(text, size, "=native", 7);
}

// clang's precompiled header holds the times of its sources, and is refused if they differ.
static bool holds_times(struct buffer content) { return starts_with(content.data, "CPCH"); }

// The files that have been read for one compile so far.
struct earlier_file {
    struct digest content;
    struct stat status;
};
static struct buffer earlier_files;

// `#pragma once` takes two files for one by their inodes, or by their content and time.
static void add_twins(struct buffer *state, struct earlier_file file) {
    const struct earlier_file *earlier = (struct earlier_file *)earlier_files.data;
    for (size_t n = 0; n < earlier_files.size / sizeof file; n++) {
        if (!is_same(&earlier[n].content, file.content)) continue;
        add_number(state, earlier[n].status.st_ino == file.status.st_ino);
        add_number(state, earlier[n].status.st_mtime == file.status.st_mtime);
    }
    add(&earlier_files, &file, sizeof file);
}

static bool add_content(struct buffer *state, const char *path, const struct stat *status) {
    static struct buffer content;
    if (!read_file(&content, path) || is_unrepeatable(content.data, content.size)) return false;
    if (holds_times(content)) return false;
    struct earlier_file file = {digest_of(content.data, content.size), *status};
    add(state, &file.content, sizeof file.content);
    add_twins(state, file);
    return true;
}

static bool add_listing(struct buffer *state, const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    for (struct dirent *each; (each = readdir(folder));) add_text(state, each->d_name);
    return closedir(folder) == 0;
}

static bool add_path(struct buffer *state, unsigned uses, const char *path) {
    char text[PATH_MAX];
    struct stat status;
    ssize_t link_size = readlink(path, text, sizeof text);
    add_number(state, link_size < 0 ? -errno : link_size);
    add(state, text, link_size < 0 ? 0 : link_size);
    if (link_size < 0 && errno != EINVAL) return !(uses & (LAUNCHED | STARTED | LOADED));
    if (stat(path, &status) != 0 || !realpath(path, text)) return uses == LOOKED_FOR;
    add_text(state, text);
    add_number(state, status.st_mode & (S_IFMT | S_IRWXU));
    if (uses & (LAUNCHED | STARTED | LOADED))
        return is_covered_by_key(text, uses & (LAUNCHED | STARTED));
    if (!(uses & READ) || strcmp(text, "/dev/null") == 0) return true;
    if (starts_with(text, "/proc/")) return false;
    return S_ISDIR(status.st_mode) ? add_listing(state, path) : add_content(state, path, &status);
}

// Returns false if no description would be complete.
static bool describe(unsigned uses, const char *name, struct digest *description) {
    static struct buffer state;
    state.size = 0;
    add_number(&state, uses);
    if (uses == VARIABLE) {
        if (getenv(name)) add_text(&state, getenv(name));
        if (is_unrepeatable(state.data, state.size)) return false;
    } else if (!add_path(&state, uses, name)) {
        return false;
    }
    *description = digest_of(state.data, state.size);
    return true;
}
