// The memory in which tracer.c notes what a compile uses, for wrapper.c to read.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

// toolchain/compilers/cache.py provides these folders.
#define WRAPPERS "/opt/cudabox/wrappers/"
#define TOOLKIT_FILES "/opt/cudabox/toolkit/"  // the real nvcc, and the whole toolchain's key
#define CACHE "/opt/cudabox/compiled"
#define TOOLKIT "/usr/local/cuda"

#define TRACE_VARIABLE "CUDABOX_TRACE"  // the number of the descriptor to map
#define TRACE_SIZE (32 << 20)

enum use {
    LOOKED_FOR = 1 << 0,  // whether or not it was there
    READ = 1 << 1,        // likewise
    WRITTEN = 1 << 2,
    LAUNCHED = 1 << 3,  // a program that another was about to start
    STARTED = 1 << 4,   // a program that did start, with the tracer in it
    LOADED = 1 << 5,    // a shared library
    VARIABLE = 1 << 6,
    REMOVED = 1 << 7,
    CLOSED = 1 << 8,  // a file that was written; the note's name is the digest of its content
};

// What a path led to just before it was used, to tell whether it changed during the compile.
struct stamp {
    int64_t error, type, inode, changed_ns;
};

struct note {
    uint32_t size;  // up to the next note
    uint32_t use;
    struct stamp stamp;
    char name[];
};

struct trace {
    uint64_t used;      // bytes of notes
    uint64_t in_doubt;  // whether the result may depend on something that no note holds
    char notes[];
};

static inline bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static inline int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// `status` is NULL if the path led nowhere.
static inline struct stamp stamp_of(const struct stat *status, int error) {
    if (!status) return (struct stamp){.error = error};
    int64_t changed_ns = nanoseconds(status->st_ctim);
    return (struct stamp){0, status->st_mode & S_IFMT, status->st_ino, changed_ns};
}
