/* Send the calls of a loaded function through `observe_call`, and from there on to the function.
 *
 * Most programs link the CUDA runtime statically, so the loader cannot interpose on it, and CUPTI
 * takes only one subscriber, which must stay the program's. So the function's first instructions
 * are moved aside, and a jump takes their place. A function that starts with an instruction that
 * is not known here is left alone.
 */

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* The longest list is cuLaunchKernel's. All are integers or pointers, as the ABI sees them. */
#define PARAMETERS                                                                            \
    uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, \
        uint64_t a7, uint64_t a8, uint64_t a9, uint64_t a10
#define ARGUMENTS a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10

struct detour {
    unsigned char entry[32];    /* code: puts this detour into r10, and jumps to `enter_detour` */
    unsigned char original[48]; /* code: the moved instructions, and a jump to the rest */
    const void *label;          /* tells `observe_call` which function this is */
};

__attribute__((used)) static int observe_call(PARAMETERS, const struct detour *detour);

#ifdef __x86_64__

enum { PAGE = 4096, JUMP_BYTES = 5, JUMP = 0xe9, RIP_COMPARE_BYTES = 10 };

/* Passes the five arguments on the stack along, with the detour as one more. */
void enter_detour(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "enter_detour: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "push %r10; push 48(%rbp); push 40(%rbp); push 32(%rbp); push 24(%rbp); push 16(%rbp)\n"
        "call observe_call\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc\n"
        ".popsection");

/* The length of one of the instructions that NVIDIA's functions start with, or else 0. */
static int instruction_length(const unsigned char *code) {
    if (!memcmp(code, "\xf3\x0f\x1e\xfa", 4)) return 4;         /* endbr64 */
    if (!memcmp(code, "\x48\x83\xec", 3)) return 4;             /* sub $byte, %rsp */
    if (!memcmp(code, "\x48\x81\xec", 3)) return 7;             /* sub $word, %rsp */
    if (!memcmp(code, "\x81\x3d", 2)) return RIP_COMPARE_BYTES; /* cmpl $word, offset(%rip) */
    int prefix = (code[0] & 0xf0) == 0x40;
    if ((code[prefix] & 0xf8) == 0x50) return prefix + 1;                    /* push a register */
    if (code[prefix] == 0x89 && code[prefix + 1] >= 0xc0) return prefix + 2; /* copy a register */
    return 0;
}

/* Whether a jump of five bytes reaches from one address to the other, with room to spare. */
static int is_near(uintptr_t one, uintptr_t other) {
    return (one > other ? one - other : other - one) < 0x70000000;
}

/* Map a page right below one of the process's mappings, where neither heap nor stack will grow. */
static struct detour *page_near(uintptr_t address) {
    FILE *maps = fopen("/proc/self/maps", "re");
    void *page = NULL;
    unsigned long start, end, last_end = 1 << 16;
    char rest[256];
    while (maps && !page && fscanf(maps, "%lx-%lx%255[^\n]%*[^\n]", &start, &end, rest) == 3) {
        if (start - PAGE >= last_end && is_near(start, address) && !strchr(rest, '[')) {
            page = mmap((void *)(start - PAGE), PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (!is_near((uintptr_t)page, address)) { /* another thread has taken that place */
                munmap(page, PAGE);
                page = NULL;
            }
        }
        last_end = end;
    }
    if (maps) fclose(maps);
    return page;
}

static struct detour *detours[1024];
static size_t detour_count;

/* Free pages are scarce among large libraries, so detours share one where they can. */
static struct detour *room_near(uintptr_t address) {
    struct detour *last = detour_count ? detours[detour_count - 1] : NULL;
    if (detour_count == sizeof detours / sizeof *detours) return NULL;
    if (last && is_near((uintptr_t)last, address) && (uintptr_t)last % PAGE + 2 * sizeof *last <= PAGE)
        return last + 1;
    return page_near(address);
}

/* The page stays executable meanwhile, since other threads may be running in it. */
static int allow_writing(void *code, int is_allowed) {
    void *page = (void *)((uintptr_t)code & -(uintptr_t)PAGE);
    return !mprotect(page, PAGE, PROT_READ | PROT_EXEC | (is_allowed ? PROT_WRITE : 0));
}

static void write_jump(unsigned char *buffer, const unsigned char *from, const unsigned char *to) {
    int32_t distance = to - (from + JUMP_BYTES);
    buffer[0] = JUMP;
    memcpy(buffer + 1, &distance, sizeof distance);
}

/* Copy whole instructions until a jump has room. Return whether all of them were known. */
static int move_start(const unsigned char *function, unsigned char *copy) {
    int moved = 0;
    while (moved < JUMP_BYTES) {
        int length = instruction_length(function + moved);
        if (!length) return 0;
        memcpy(copy + moved, function + moved, length);
        if (length == RIP_COMPARE_BYTES) {
            int32_t offset;
            memcpy(&offset, copy + moved + 2, sizeof offset);
            offset += function - copy;
            memcpy(copy + moved + 2, &offset, sizeof offset);
        }
        moved += length;
    }
    write_jump(copy + moved, copy + moved, function + moved);
    return 1;
}

static int has_detour(const unsigned char *function) {
    unsigned char jump[JUMP_BYTES];
    for (size_t i = 0; i < detour_count; i++) {
        write_jump(jump, function, detours[i]->entry);
        if (!memcmp(function, jump, JUMP_BYTES)) return 1;
    }
    return 0;
}

/* Return whether the function's calls now go through `observe_call`. One thread at a time. */
static int add_detour(unsigned char *function, const void *label) {
    if (has_detour(function)) return 1;
    /* One aligned word is replaced, so that no other thread sees half a jump. */
    uint64_t *word = (uint64_t *)((uintptr_t)function & -8);
    int place = function - (unsigned char *)word;
    struct detour *detour = place + JUMP_BYTES <= 8 ? room_near((uintptr_t)function) : NULL;
    if (!detour || !allow_writing(detour, 1)) return 0;

    void (*enter)(void) = enter_detour;
    memcpy(detour->entry, "\x49\xba........\x49\xbb........\x41\xff\xe3", 23);
    memcpy(detour->entry + 2, &detour, 8); /* movabs $detour, %r10 */
    memcpy(detour->entry + 12, &enter, 8); /* movabs $enter, %r11; jmp *%r11 */
    detour->label = label;
    int is_moved = move_start(function, detour->original);
    allow_writing(detour, 0);
    if (!is_moved || !allow_writing(function, 1)) return 0;

    uint64_t with_jump = *word;
    write_jump((unsigned char *)&with_jump + place, function, detour->entry);
    __atomic_store_n(word, with_jump, __ATOMIC_SEQ_CST);
    allow_writing(function, 0);
    detours[detour_count++] = detour;
    return 1;
}

#else /* On other processors, only the checks at a program's exit are made. */

static int add_detour(unsigned char *function, const void *label) { return 0; }

#endif
