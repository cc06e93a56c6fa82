/* Report the kernels of a process that were refused or crashed, whether or not it checks for that.
 *
 * The CUDA driver loads this library, which $CUDA_INJECTION64_PATH names, and calls
 * `InitializeInjection`. It appends lines to the file `events` beside itself, and kernel_watch.py
 * reads them. A line is `KIND <tab> PROCESS <tab> DETAIL`:
 *
 *   started, ended  The process began to use CUDA, or was checked at its exit.
 *   refused         A launch failed. The detail is the status, the function and maybe the sizes.
 *   crashed         A context has an error that a kernel caused. The detail starts with the status.
 *   running         Kernels had not ended when their context did.
 *   stripped        The detail is a file whose CUDA runtime has no symbols.
 *   unread          The detail is a file that was deleted or replaced after it was loaded.
 *   unwatched       The detail is a function whose calls could not be followed.
 *
 * scripts/build_watcher.py builds it. It is shipped built, since a GPU machine may have no compiler.
 */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "detour.h"
#include "symbols.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

__attribute__((used)) static const char built_from[] = "sources: " SOURCES_DIGEST;

/* Reporting */

static char events_path[PATH_MAX];
static char program[200]; /* its name at the start, since a program may rename itself */

__attribute__((format(printf, 2, 3))) static void report(const char *kind, const char *format, ...) {
    char detail[PATH_MAX], line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    int length = snprintf(line, sizeof line, "%s\t%s\t%s\n", kind, program, detail);
    int events = open(events_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (events < 0) return;
    while (write(events, line, length) < 0 && errno == EINTR) {
    }
    close(events);
}

/* The runtime and the driver use the same numbers. */
enum { SHUTTING_DOWN = 4, NOT_READY = 600 };

static int is_crash(int status) {
    return status == 700 || status == 702 || status == 710 || (status >= 714 && status <= 719) ||
           status == 721;
}

/* Whether only a launch can have given this status: a bad size, or no code for this GPU. */
static int is_of_a_launch(int status) {
    return status == 9 || status == 98 || status == 209 || status == 218 || status == 222;
}

static void report_status(int status, const char *function, const char *sizes) {
    static int has_reported; /* a loop may repeat a bad launch without end */
    if (status && status != SHUTTING_DOWN && !__atomic_exchange_n(&has_reported, 1, __ATOMIC_RELAXED))
        report(is_crash(status) ? "crashed" : "refused", "%d\t%s\t%s", status, function, sizes);
}

/* Looking for a crash in a context that is about to end */

static void *driver;
static pid_t watched_process;
static __thread int has_checked_at_exit;

/* Call a function of the driver. One that it lacks answers with -1. */
#define DRIVER(name, ...)                            \
    ({                                               \
        int (*function)() = dlsym(driver, #name);    \
        function ? function(__VA_ARGS__) : -1;       \
    })

enum { PATIENCE_MILLISECONDS = 2000, EVENT_WITHOUT_TIMING = 2 };

/* Synchronizing would print what kernels gave to printf, which the program itself never does. */
static void *wait_for_kernels(void *context) {
    void *event = NULL;
    int status = DRIVER(cuCtxSetCurrent, context);
    if (!status) status = DRIVER(cuEventCreate, &event, EVENT_WITHOUT_TIMING);
    /* From driver 555 on, one event can stand for the work of all streams. */
    if (!status && DRIVER(cuCtxRecordEvent, context, event)) status = DRIVER(cuEventRecord, event, NULL);
    for (int waited = 0; !status && (status = DRIVER(cuEventQuery, event)) == NOT_READY; waited++) {
        if (waited == PATIENCE_MILLISECONDS) break;
        status = 0;
        usleep(1000);
    }
    if (event) DRIVER(cuEventDestroy_v2, event);
    return (void *)(intptr_t)status;
}

/* A thread of its own does the waiting, since another may hold one of the driver's locks for ever. */
static void check_context(void *context) {
    pthread_t waiter;
    struct timespec deadline;
    void *answer = (void *)NOT_READY;
    if (!context) return;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2 * PATIENCE_MILLISECONDS / 1000;
    if (!pthread_create(&waiter, NULL, wait_for_kernels, context))
        if (pthread_timedjoin_np(waiter, &answer, &deadline)) pthread_detach(waiter);
    int status = (intptr_t)answer;
    if (is_crash(status)) report_status(status, "", "");
    if (status == NOT_READY) report("running", "%s", "");
}

static __thread int is_own_call; /* so that the watcher does not watch itself */

static void check_primary_context(int device) {
    unsigned flags;
    int is_active = 0;
    void *context = NULL;
    if (DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &is_active) || !is_active) return;
    is_own_call = 1;
    int status = DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    if (is_crash(status)) report_status(status, "", "");
    if (!status) {
        check_context(context);
        DRIVER(cuDevicePrimaryCtxRelease_v2, device);
    }
    is_own_call = 0;
}

/* Watching calls */

enum role {
    RUNTIME_LAUNCH, /* takes the grid and the block as two structs */
    DRIVER_LAUNCH,  /* takes them as six numbers */
    OTHER_LAUNCH,
    LAST_ERROR,
    NEW_USER, /* each copy of the runtime starts with this call, also one that was loaded late */
    CREATE,
    DESTROY,
    RETAIN,
    RELEASE,
    RESET,
};

/* Each name stands for its versions too, such as cuCtxCreate_v4 and cudaLaunchKernel_ptsz. */
static const struct watched {
    const char *name;
    enum role role;
} WATCHED[] = {
    {"cudaLaunchKernel", RUNTIME_LAUNCH},
    {"cudaLaunchCooperativeKernel", RUNTIME_LAUNCH},
    {"cudaLaunchKernelExC", OTHER_LAUNCH},
    {"cudaGraphLaunch", OTHER_LAUNCH},
    {"cudaGetLastError", LAST_ERROR},
    {"cuLaunchKernel", DRIVER_LAUNCH},
    {"cuLaunchCooperativeKernel", DRIVER_LAUNCH},
    {"cuLaunchKernelEx", OTHER_LAUNCH},
    {"cuGraphLaunch", OTHER_LAUNCH},
    {"cuInit", NEW_USER},
    {"cuCtxCreate", CREATE},
    {"cuCtxDestroy", DESTROY},
    {"cuCtxDetach", DESTROY},
    {"cuDevicePrimaryCtxRetain", RETAIN},
    {"cuDevicePrimaryCtxRelease", RELEASE},
    {"cuDevicePrimaryCtxReset", RESET},
};

static void *own_contexts[256];  /* those that the program created, and has not destroyed */
static int primary_holders[256]; /* by device */

static void replace_own_context(void *old, void *new) {
    for (size_t i = 0; i < COUNT(own_contexts); i++)
        if (__sync_bool_compare_and_swap(&own_contexts[i], old, new)) return;
}

static void report_launch(int status, const struct watched *function, PARAMETERS) {
    const char *format = "a grid of (%u,%u,%u) and a block of (%u,%u,%u)";
    char sizes[128] = "";
    if (function->role == RUNTIME_LAUNCH)
        snprintf(sizes, sizeof sizes, format, a1, a1 >> 32, a2, a3, a3 >> 32, a4);
    if (function->role == DRIVER_LAUNCH) snprintf(sizes, sizeof sizes, format, a1, a2, a3, a4, a5, a6);
    report_status(status, function->name, sizes);
}

static void watch_loaded_files(void);
static void arrange_check_at_exit(void);

static int observe_call(PARAMETERS, const struct detour *detour) {
    const struct watched *function = detour->label;
    int (*original)(PARAMETERS) = (const void *)detour->original;
    enum role role = function->role;
    if (role <= OTHER_LAUNCH) {
        int status = original(ARGUMENTS);
        if (status) report_launch(status, function, ARGUMENTS);
        else if (has_checked_at_exit) arrange_check_at_exit(); /* a destructor launched it */
        return status;
    }
    if (role == LAST_ERROR) { /* the launch that started CUDA began before it could be watched */
        int status = original(ARGUMENTS);
        if (is_crash(status) || is_of_a_launch(status)) report_status(status, "", "");
        return status;
    }
    if (is_own_call || has_checked_at_exit || getpid() != watched_process)
        return original(ARGUMENTS);

    int *holders = &primary_holders[(unsigned)a0 % COUNT(primary_holders)];
    if (role == NEW_USER) watch_loaded_files();
    if (role == DESTROY) {
        check_context((void *)a0);
        replace_own_context((void *)a0, NULL);
    }
    if (role == RESET || (role == RELEASE && __sync_sub_and_fetch(holders, 1) == 0))
        check_primary_context(a0);
    int status = original(ARGUMENTS);
    if (!status && role == CREATE) replace_own_context(NULL, *(void **)a0);
    if (!status && role == RETAIN)
        __sync_add_and_fetch(&primary_holders[(unsigned)a1 % COUNT(primary_holders)], 1);
    return status;
}

/* Finding the functions */

struct visit {
    ElfW(Addr) base;
    int is_the_driver;
    int names_the_runtime;
};

static int starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static int is_version_of(const char *symbol, const char *name) {
    if (!starts_with(symbol, name)) return 0;
    const char *rest = symbol + strlen(name);
    return !*rest || !strcmp(rest, "_ptsz") || (starts_with(rest, "_v") && strlen(rest) == 3);
}

static void watch_symbol(const char *symbol, Elf64_Addr offset, void *data) {
    struct visit *visit = data;
    visit->names_the_runtime |= starts_with(symbol, "__cudaRegisterFatBinary");
    /* Elsewhere, a name such as cuInit may be the project's own. */
    if (!offset || !starts_with(symbol, visit->is_the_driver ? "cu" : "cuda")) return;
    unsigned char *code = (unsigned char *)(visit->base + offset);
    for (const struct watched *each = WATCHED; each < WATCHED + COUNT(WATCHED); each++)
        if (is_version_of(symbol, each->name) && !add_detour(code, each))
            report("unwatched", "%s", each->name);
}

static const char *file_name(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* The libraries of the system, the toolkit and `pip` check their launches, and are slow to read. */
static int is_installed(const char *path) {
    return starts_with(path, "/usr/") || starts_with(path, "/lib") ||
           starts_with(path, "/opt/cuda") || strstr(path, "/site-packages/nvidia/");
}

static int visit_file(struct dl_phdr_info *file, size_t size, void *visitor) {
    const char *path = file->dlpi_name; /* empty for the program itself */
    struct visit visit = {file->dlpi_addr, starts_with(file_name(path), "libcuda.so")};
    if (is_installed(path) && !visit.is_the_driver && !starts_with(file_name(path), "libcudart"))
        return 0;
    enum reading reading = visit_symbols(file, visitor, &visit);
    if (visitor != watch_symbol) return 0;
    if (reading == UNREAD) report("unread", "%s", *path ? path : program);
    if (reading == WITH_KERNELS && !visit.names_the_runtime)
        report("stripped", "%s", *path ? path : program);
    return 0;
}

static int count_loads(struct dl_phdr_info *file, size_t size, void *count) {
    *(unsigned long long *)count = file->dlpi_adds;
    return 1;
}

/* The loader lets only one thread at a time visit its files. */
static void watch_loaded_files(void) {
    static unsigned long long loads_seen;
    unsigned long long loads;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != loads_seen) dl_iterate_phdr(visit_file, watch_symbol);
    loads_seen = loads;
}

/* The start and the end of a process */

static int (*last_error_functions[64])(void);
static size_t last_error_count;

static void find_last_error(const char *symbol, Elf64_Addr offset, void *data) {
    if (!offset || strcmp(symbol, "cudaPeekAtLastError")) return;
    if (last_error_count < COUNT(last_error_functions))
        last_error_functions[last_error_count++] = (void *)(((struct visit *)data)->base + offset);
}

static void check_at_exit(void *unused) {
    if (getpid() != watched_process) return; /* a forked child cannot use its parent's CUDA */
    has_checked_at_exit = 1;
    int devices = 0;
    DRIVER(cuDeviceGetCount, &devices);
    for (int device = 0; device < devices; device++) check_primary_context(device);
    for (size_t i = 0; i < COUNT(own_contexts); i++) check_context(own_contexts[i]);

    last_error_count = 0;
    dl_iterate_phdr(visit_file, find_last_error);
    for (size_t i = 0; i < last_error_count; i++) {
        int status = last_error_functions[i]();
        if (is_crash(status) || is_of_a_launch(status)) report_status(status, "", "");
    }
    report("ended", "%s", "");
}

int __cxa_atexit(void (*)(void *), void *, void *); /* `atexit` is not in the shared C library */

/* A handler that is added during the exit runs as soon as the present one has returned. */
static void arrange_check_at_exit(void) {
    has_checked_at_exit = 0;
    report("started", "%s", "");
    __cxa_atexit(check_at_exit, NULL, NULL);
}

__attribute__((visibility("default"))) int InitializeInjection(void) {
    Dl_info self;
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (watched_process || !driver || !dladdr(events_path, &self)) return 1;
    int folder_length = strrchr(self.dli_fname, '/') - self.dli_fname;
    snprintf(events_path, sizeof events_path, "%.*s/events", folder_length, self.dli_fname);
    int name_length = strcspn(program_invocation_name, "\t\n");
    snprintf(program, sizeof program, "%.*s", name_length, program_invocation_name);
    watched_process = getpid();
    arrange_check_at_exit();
    watch_loaded_files();
    return 1;
}
