// Bytes in memory, and whole files.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct buffer {
    char *data;  // always followed by a zero
    size_t size, room;
};

static void make_room(struct buffer *buffer, size_t more) {
    if (buffer->size + more < buffer->room) return;
    buffer->room = 2 * (buffer->size + more) + 1;
    if (!(buffer->data = realloc(buffer->data, buffer->room))) abort();
}

static void add(struct buffer *buffer, const void *data, size_t size) {
    make_room(buffer, size);
    memcpy(buffer->data + buffer->size, data, size);
    buffer->data[buffer->size += size] = 0;
}

// With its ending zero, so that no two lists of texts give the same bytes.
static void add_text(struct buffer *buffer, const char *text) {
    add(buffer, text, strlen(text) + 1);
}

static void add_number(struct buffer *buffer, long number) { add(buffer, &number, sizeof number); }

// Adds what one call of `read` gives, and returns what that returned.
static ssize_t add_some(struct buffer *buffer, int descriptor, size_t most) {
    make_room(buffer, most);
    ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, buffer->data + buffer->size, most));
    buffer->data[buffer->size += size > 0 ? size : 0] = 0;
    return size;
}

// Replaces the buffer's bytes with those of a regular file.
static bool read_file(struct buffer *buffer, const char *path) {
    struct stat status;
    ssize_t last;
    // Merely opening a named pipe would disturb its writer.
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) return false;
    buffer->size = 0;
    while ((last = add_some(buffer, descriptor, status.st_size + 1)) > 0) {}
    close(descriptor);
    return last == 0;
}

static bool write_all(int descriptor, const char *data, size_t size) {
    for (ssize_t written; size; data += written, size -= written)
        if ((written = TEMP_FAILURE_RETRY(write(descriptor, data, size))) <= 0) return false;
    return true;
}

static bool write_file(const char *path, const char *data, size_t size) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0666);
    if (descriptor < 0) return false;
    bool is_written = write_all(descriptor, data, size);
    return close(descriptor) == 0 && is_written;
}
