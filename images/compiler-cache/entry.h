// An entry of the cache: a compile's inputs, then what it left and printed, then a checksum.
#pragma once

#include <search.h>
#include <stddef.h>

#include "inputs.h"

// An object, its dependency file and a few more. With `--keep` there are dozens.
#define MOST_OUTPUTS 3

// runner/step/command_watch.py preloads this in a search. It changes no result.
#define COMMAND_WATCHER "/etc/cudabox-command-watcher.so"

// A record of an input has its `enum use` as its kind, and its description as its data.
enum { OUTPUT = 1 << 16, MESSAGES = 1 << 17, PHASE = 1 << 18 };

struct record {
    size_t kind, name_size, size;
    const char *name, *data;  // these follow the numbers
};
#define RECORD_HEAD offsetof(struct record, name)

// runner/step/compile_watch.py knows that nvcc compiled by these temporary files.
static const char *const NVCC_PHASES[] = {
    "*/tmpxft_*-*.cpp[14].ii", "*/tmpxft_*-*.cudafe1.cpp", "*/tmpxft_*-*.fatbin.c", NULL,
};
// It looks for the proof that the compile ended well in files of these names.
static const char *const OBJECTS[] = {"*.o", "*.obj", NULL};
// The jobserver matters only to a link. The others are cudabox's own.
static const char *const IGNORED_VARIABLES[] = {
    "MAKEFLAGS", "CUDABOX_COMPILING", "CUDABOX_COMPILER_PID", NULL,
};
// These lead to a program or an open file, which has a record of its own.
static const char *const LINKS_TO_NOTED_FILES[] = {"/proc/*/exe", "/proc/self/fd*", NULL};

static void add_record(struct buffer *entry, size_t kind, const char *name, const void *data,
                       size_t size) {
    struct record record = {kind, strlen(name) + 1, size};
    add(entry, &record, RECORD_HEAD);
    add_text(entry, name);
    add(entry, data, size);
}

static bool next_record(const char **at, const char *end, struct record *record) {
    if ((size_t)(end - *at) < RECORD_HEAD) return false;
    memcpy(record, *at, RECORD_HEAD);
    size_t left = end - *at - RECORD_HEAD;
    if (record->name_size > left || record->size > left - record->name_size) return false;
    record->name = *at + RECORD_HEAD;
    record->data = record->name + record->name_size;
    *at = record->data + record->size;
    return true;
}

// All the notes on one path or variable.
struct usage {
    const struct note *first;
    const struct note *first_read;  // NULL if the compile wrote it before it read it
    unsigned uses;
    bool is_removed;  // by the compile itself, after it last wrote it
    struct usage *next;
};

static int compare_usages(const void *one, const void *other) {
    const struct note *a = ((struct usage *)one)->first, *b = ((struct usage *)other)->first;
    int kinds = (a->use == VARIABLE) - (b->use == VARIABLE);
    return kinds ? kinds : strcmp(a->name, b->name);
}

// Returns them in the order of their first use, or NULL if a note is unfinished.
static struct usage *usages_in(const struct trace *trace) {
    struct usage *head = NULL, **tail = &head;
    void *tree = NULL;
    for (size_t at = 0; at < trace->used;) {
        const struct note *note = (const struct note *)(trace->notes + at);
        if (!note->size) return NULL;
        at += note->size;
        struct usage *new = calloc(1, sizeof *new);
        new->first = note;
        struct usage *usage = *(struct usage **)tsearch(new, &tree, compare_usages);
        if (usage == new) {
            *tail = new;
            tail = &new->next;
        }
        if (note->use & READ && !(usage->uses & (READ | WRITTEN))) usage->first_read = note;
        if (note->use & (WRITTEN | REMOVED)) usage->is_removed = note->use == REMOVED;
        usage->uses |= note->use;
    }
    return head;
}

static bool has_note(const struct usage *usages, enum use use, const char *name) {
    for (; usages; usages = usages->next)
        if (usages->uses & use && strcmp(usages->first->name, name) == 0) return true;
    return false;
}

// Whether a path still leads to what the compile found there.
static bool is_unchanged(const struct usage *usage) {
    struct stat status;
    bool is_there = stat(usage->first->name, &status) == 0;
    struct stamp now = stamp_of(is_there ? &status : NULL, errno), then = usage->first->stamp;
    if (now.error != then.error || now.type != then.type) return false;
    return !usage->first_read || memcmp(&now, &usage->first_read->stamp, sizeof now) == 0;
}

// gcc makes its temporary files with mkstemps, which is not traced, and may never write to one.
static bool is_temporary(const char *path) { return fnmatch("*/cc??????*", path, 0) == 0; }

static bool add_input(struct buffer *entry, const struct usage *usage) {
    const char *name = usage->first->name;
    struct digest description;
    if (usage->uses == CLOSED) return true;
    if (usage->uses & REMOVED && !usage->first->stamp.error) return is_temporary(name);
    if (usage->uses == VARIABLE && matches(IGNORED_VARIABLES, name)) return true;
    if (usage->uses == LOOKED_FOR && matches(LINKS_TO_NOTED_FILES, name)) return true;
    if (usage->uses == LOADED && strcmp(name, COMMAND_WATCHER) == 0) return true;
    // It gives the names of temporary files, and with -flto those of sections. Any draw will do.
    if (strcmp(name, "/dev/urandom") == 0) return true;
    if (usage->uses & LAUNCHED && !(usage->uses & STARTED)) return false;  // a static program
    if (!describe(usage->uses, name, &description)) return false;
    add_record(entry, usage->uses, name, &description, sizeof description);
    return usage->uses == VARIABLE || is_unchanged(usage);
}

// Returns false if the compile cannot be repeated from an entry.
static bool make_entry(struct buffer *entry, const struct trace *trace, const char *compiler,
                       struct buffer messages) {
    struct usage *usages = trace->in_doubt ? NULL : usages_in(trace);
    if (!has_note(usages, STARTED, compiler)) return false;
    struct buffer content = {0};
    struct stat status;
    int outputs = 0;
    bool has_object = false;
    earlier_files.size = 0;
    for (struct usage *each = usages; each; each = each->next)
        if (!(each->uses & WRITTEN) && !add_input(entry, each)) return false;
    for (struct usage *each = usages; each; each = each->next) {
        const char *name = each->first->name;
        if (!(each->uses & WRITTEN)) continue;
        if (each->is_removed) {
            if (matches(NVCC_PHASES, name)) add_record(entry, PHASE, name, "", 0);
            continue;
        }
        if (each->first_read || lstat(name, &status) != 0 || !S_ISREG(status.st_mode)) return false;
        if (++outputs > MOST_OUTPUTS || !read_file(&content, name)) return false;
        const char *digest = named_by("", digest_of(content.data, content.size));
        if (!has_note(usages, CLOSED, digest) || holds_times(content)) return false;
        has_object |= matches(OBJECTS, name);
        add_record(entry, OUTPUT, name, content.data, content.size);
    }
    add_record(entry, MESSAGES, "", messages.data, messages.size);
    if (!outputs || (is_nvcc && !has_object)) return false;
    struct digest checksum = digest_of(entry->data, entry->size);
    add(entry, &checksum, sizeof checksum);
    return true;
}

// Returns the first of an entry's inputs that is not as it was, or NULL if all are.
static const char *first_difference(struct buffer entry) {
    struct record record;
    struct digest now;
    if (entry.size < sizeof now) return "";
    const char *at = entry.data, *end = at + entry.size - sizeof now;
    earlier_files.size = 0;
    while (next_record(&at, end, &record) && record.kind < OUTPUT)
        if (!describe(record.kind, record.name, &now) || !is_same(record.data, now))
            return record.name;
    return is_same(end, digest_of(entry.data, end - entry.data)) ? NULL : "";
}

// Makes and removes a file that stands for one of nvcc's. A zero keeps it apart from any real one.
static bool show_phase(const char *name) {
    char path[PATH_MAX];
    const char *number = strchr(strrchr(name, '/'), '-') + 1;
    snprintf(path, sizeof path, "%.*s0%s", (int)(number - name), name, number);
    bool is_shown = write_file(path, "", 0);
    unlink(path);
    return is_shown;
}

// Programs differ in what they do to a link, a device or a mode, so only a plain file is replaced.
static bool is_replaceable(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0) return errno == ENOENT;
    mode_t mask = umask(0);
    umask(mask);
    return status.st_mode == (S_IFREG | (0666 & ~mask)) && status.st_nlink == 1;
}

// Does what the compile did. If that fails, nothing was printed, and the compiler can still run.
static bool replay(struct buffer entry) {
    struct record record;
    const char *at = entry.data, *end = at + entry.size - sizeof(struct digest);
    while (next_record(&at, end, &record)) {
        if (record.kind == PHASE && !show_phase(record.name)) return false;
        if (record.kind == OUTPUT && !is_replaceable(record.name)) return false;
        if (record.kind == OUTPUT && !write_file(record.name, record.data, record.size))
            return false;
        if (record.kind == MESSAGES) write_all(STDERR_FILENO, record.data, record.size);
    }
    return true;
}
