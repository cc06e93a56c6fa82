// BLAKE2b with a digest of 32 bytes, as in RFC 7693. A base system need not have a library for it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct digest {
    unsigned char bytes[32];
};

static const uint64_t BLAKE_START[8] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
};

static const unsigned char BLAKE_ORDER[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

#define ROTATED(word, bits) ((word) >> (bits) | (word) << (64 - (bits)))
#define HALF_MIX(a, b, c, d, word, first, second) \
    v[a] += v[b] + (word);                        \
    v[d] = ROTATED(v[d] ^ v[a], first);           \
    v[c] += v[d];                                 \
    v[b] = ROTATED(v[b] ^ v[c], second)
#define MIX(n, a, b, c, d)                           \
    HALF_MIX(a, b, c, d, words[order[2 * n]], 32, 24); \
    HALF_MIX(a, b, c, d, words[order[2 * n + 1]], 16, 63)

static void compress(uint64_t state[8], const uint64_t words[16], uint64_t total, bool is_last) {
    uint64_t v[16];
    memcpy(v, state, 64);
    memcpy(v + 8, BLAKE_START, 64);
    v[12] ^= total;
    if (is_last) v[14] = ~v[14];
    for (int round = 0; round < 12; round++) {
        const unsigned char *order = BLAKE_ORDER[round % 10];
        MIX(0, 0, 4, 8, 12);
        MIX(1, 1, 5, 9, 13);
        MIX(2, 2, 6, 10, 14);
        MIX(3, 3, 7, 11, 15);
        MIX(4, 0, 5, 10, 15);
        MIX(5, 1, 6, 11, 12);
        MIX(6, 2, 7, 8, 13);
        MIX(7, 3, 4, 9, 14);
    }
    for (int n = 0; n < 8; n++) state[n] ^= v[n] ^ v[n + 8];
}

static struct digest digest_of(const char *data, size_t size) {
    struct digest digest;
    uint64_t state[8], words[16];
    memcpy(state, BLAKE_START, sizeof state);
    state[0] ^= 0x01010000 | sizeof digest;
    size_t done = 0;
    for (; size - done > sizeof words; done += sizeof words) {
        memcpy(words, data + done, sizeof words);
        compress(state, words, done + sizeof words, false);
    }
    memset(words, 0, sizeof words);
    memcpy(words, data + done, size - done);
    compress(state, words, size, true);
    memcpy(&digest, state, sizeof digest);
    return digest;
}

static inline bool is_same(const void *one, struct digest other) {
    return memcmp(one, &other, sizeof other) == 0;
}

// Returns FOLDER/DIGEST.
static char *named_by(const char *folder, struct digest digest) {
    char *path = malloc(strlen(folder) + 2 * sizeof digest + 2);
    char *end = path + sprintf(path, "%s/", folder);
    for (size_t n = 0; n < sizeof digest; n++) end += sprintf(end, "%02x", digest.bytes[n]);
    return path;
}
