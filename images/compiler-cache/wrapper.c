// Stands in the place of nvcc, gcc, g++, cc and c++ with `compiler-cache: true`.
//
// A compile's key is what is known before it runs: the compiler, its arguments and its folder. The
// cache has a folder for each key, with an entry for each set of inputs that tracer.c has seen
// under it. If all inputs of one entry are as they were, that entry is replayed. Otherwise the
// compiler runs, once, and whenever there is doubt nothing is stored.
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "entry.h"

#define ON_PATH "/usr/local/sbin"  // has links to the wrappers
#define LATER_ON_PATH "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define OFF_VARIABLE "CUDABOX_COMPILING"
#define MOST_ENTRIES_OF_A_KEY 32
#define MOST_SECONDS_OF_WAITING 5

static const char *const COMPILE_OPTIONS[] = {"-c", "-dc", "--compile", "--device-c", NULL};
static const char *const SOURCES[] = {"*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", NULL};
static const char *const FIXED_FOLDERS[] = {"/usr/*", "/opt/*", "/lib*", NULL};
// The C library, its loader and shells read these without calling getenv.
static const char *const UNTRACED_VARIABLES[] = {
    "PATH=*", "HOME=*", "LANG*", "LC_*", "TZ*", "LD_*", "GLIBC_*", "MALLOC_*", "LOCPATH=*",
    "NLSPATH=*", "GCONV_PATH=*", "OUTPUT_CHARSET=*", "POSIXLY_CORRECT=*", "TMPDIR=*", "BASH*",
    "SHELLOPTS=*", "_THERE_=*", NULL,
};

extern const char compiler_name[];  // each wrapper is linked with its own
static const char *compiler;
static char **arguments;

static void run_compiler(void) {
    execv(compiler, arguments);
    int error = errno;
    perror(compiler);
    _exit(error == ENOENT ? 127 : 126);
}

// Returns the compiler that this call would have reached if the wrapper were not there.
static char *find_host_compiler(void) {
    char *folders, *path, real[PATH_MAX];
    if (asprintf(&folders, ":%s:" LATER_ON_PATH, getenv("PATH") ?: "") < 0) abort();
    // A build that has stored the wrapper's path means the same compiler, whatever PATH is now.
    char *later = strchr(arguments[0], '/') ? NULL : strstr(folders, ":" ON_PATH ":");
    for (char *each = strtok(later ?: strdup(LATER_ON_PATH), ":"); each; each = strtok(NULL, ":")) {
        if (asprintf(&path, "%s/%s", each, compiler_name) < 0) abort();
        if (access(path, X_OK) == 0 && realpath(path, real) && !starts_with(real, WRAPPERS)) break;
    }
    return path;
}

static bool is_a_compile(void) {
    for (char **each = arguments + 1; *each; each++)
        if (matches(COMPILE_OPTIONS, *each)) return true;
    return false;
}

// A compile may fail under such a limit, and so may the tracing.
static bool has_limits(void) {
    const int limits[] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_CPU};
    struct rlimit limit;
    for (size_t n = 0; n < sizeof limits / sizeof *limits; n++)
        if (getrlimit(limits[n], &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return true;
    return false;
}

static bool may_load_own_libraries(void) {
    char *folders = getenv("LD_LIBRARY_PATH") ? strdup(getenv("LD_LIBRARY_PATH")) : NULL;
    for (char *each; (each = strsep(&folders, ":"));)
        if (*each && (!matches(FIXED_FOLDERS, each) || strstr(each, ".."))) return true;
    return getenv("LD_PRELOAD") || getenv("LD_AUDIT");
}

static bool can_use_cache(void) {
    if (getenv(OFF_VARIABLE) || !is_a_compile() || access(CACHE, W_OK) != 0) return false;
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0) return false;
    // A terminal gets messages in colour, and cut to its width.
    if (isatty(STDIN_FILENO) || isatty(STDERR_FILENO)) return false;
    return !has_limits() && !may_load_own_libraries();
}

static int compare_texts(const void *one, const void *other) {
    return strcmp(*(char **)one, *(char **)other);
}

static void add_untraced_variables(struct buffer *key) {
    struct buffer found = {0};
    for (char **each = environ; *each; each++)
        if (matches(UNTRACED_VARIABLES, *each)) add(&found, each, sizeof *each);
    size_t count = found.size / sizeof(char *);
    qsort(found.data, count, sizeof(char *), compare_texts);
    add_number(key, count);
    for (size_t n = 0; n < count; n++) add_text(key, ((char **)found.data)[n]);
}

// Returns the key's folder in the cache, or NULL.
static char *folder_of_key(void) {
    struct buffer key = {0}, source = {0};
    struct rlimit stack;
    char *here = getcwd(NULL, 0);
    if (!here || !read_file(&key, is_nvcc ? TOOLKIT_FILES "key" : WRAPPERS "key")) return NULL;
    add_text(&key, compiler);
    add_text(&key, here);
    getrlimit(RLIMIT_STACK, &stack);
    add(&key, &stack, sizeof stack);
    add_untraced_variables(&key);
    for (char **each = arguments; *each; each++) add_text(&key, *each);
    // The trace has the source too. Here it keeps apart the many tests that configure calls alike.
    for (char **each = arguments + 1; *each; each++)
        if (matches(SOURCES, *each) && read_file(&source, *each))
            add(&key, source.data, source.size);
    return named_by(CACHE, digest_of(key.data, key.size));
}

// Exits if an entry fits. Otherwise returns whether one was made with another toolkit's files.
static bool try_entries(const char *folder) {
    static struct buffer entry;
    bool depends_on_toolkit = false;
    char path[PATH_MAX];
    int count = 0;
    DIR *entries = opendir(folder);
    for (struct dirent *each; entries && (each = readdir(entries));) {
        snprintf(path, sizeof path, "%s/%s", folder, each->d_name);
        if (each->d_name[0] == '.' || !read_file(&entry, path)) continue;
        const char *difference = first_difference(entry);
        if (!difference && replay(entry)) {
            utimensat(AT_FDCWD, folder, NULL, 0);  // the folders that go unused are removed first
            exit(0);
        }
        depends_on_toolkit |= difference && starts_with(difference, TOOLKIT);
        if (++count >= MOST_ENTRIES_OF_A_KEY) unlink(path);
    }
    if (entries) closedir(entries);
    return depends_on_toolkit;
}

static void wake_up(int signal) {}

// Takes the key's lock until this process ends. If another step has it, waits for that compile.
static bool had_to_wait(const char *folder) {
    int lock = open(folder, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return false;
    struct sigaction interrupt = {.sa_handler = wake_up}, earlier;
    sigaction(SIGALRM, &interrupt, &earlier);
    alarm(MOST_SECONDS_OF_WAITING);
    flock(lock, LOCK_SH);
    alarm(0);
    sigaction(SIGALRM, &earlier, NULL);
    close(lock);
    return true;
}

// Passes on what the compiler prints as it comes, and keeps a copy of each stream.
static void relay(int output, int errors, struct buffer printed[2]) {
    struct pollfd pipes[] = {{output, POLLIN}, {errors, POLLIN}};
    while ((pipes[0].fd >= 0 || pipes[1].fd >= 0) && TEMP_FAILURE_RETRY(poll(pipes, 2, -1)) > 0) {
        for (int n = 0; n < 2; n++) {
            if (!pipes[n].revents) continue;
            ssize_t size = add_some(&printed[n], pipes[n].fd, 1 << 16);
            if (size <= 0) pipes[n].fd = -1;
            else write_all(STDOUT_FILENO + n, printed[n].data + printed[n].size - size, size);
        }
    }
}

static void store(const char *folder, struct buffer entry) {
    char draft[PATH_MAX];
    struct digest checksum;
    memcpy(&checksum, entry.data + entry.size - sizeof checksum, sizeof checksum);
    snprintf(draft, sizeof draft, "%s/.XXXXXX", folder);
    int descriptor = mkstemp(draft);
    if (descriptor < 0) return;
    bool is_written = write_all(descriptor, entry.data, entry.size) && close(descriptor) == 0;
    if (!is_written || rename(draft, named_by(folder, checksum)) != 0) unlink(draft);
}

// Runs the compiler with the tracer, stores the result if it may, and returns the wait status.
static int compile(const char *folder) {
    int output[2], errors[2], status, memory = syscall(SYS_memfd_create, "trace", 0);
    if (memory < 0 || ftruncate(memory, TRACE_SIZE) != 0) run_compiler();
    struct trace *trace = mmap(NULL, TRACE_SIZE, PROT_READ, MAP_SHARED, memory, 0);
    if (trace == MAP_FAILED || pipe2(output, O_CLOEXEC) || pipe2(errors, O_CLOEXEC)) run_compiler();
    signal(SIGCHLD, SIG_DFL);  // if it were ignored, the compiler's status would be lost
    pid_t child = fork();
    if (child < 0) run_compiler();
    if (child == 0) {
        char number[16];
        sprintf(number, "%d", memory);
        setenv(TRACE_VARIABLE, number, true);
        setenv("LD_PRELOAD", WRAPPERS "tracer.so", true);
        dup2(output[1], STDOUT_FILENO);
        dup2(errors[1], STDERR_FILENO);
        prctl(PR_SET_PDEATHSIG, SIGTERM);  // whoever ends the wrapper means to end the compiler
        run_compiler();
    }
    struct buffer printed[2] = {{0}}, entry = {0};
    close(output[1]);
    close(errors[1]);
    relay(output[0], errors[0], printed);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) abort();
    if (status == 0 && !printed[0].size && make_entry(&entry, trace, compiler, printed[1]))
        store(folder, entry);
    return status;
}

int main(int count, char **given) {
    arguments = given;
    is_nvcc = strcmp(compiler_name, "nvcc") == 0;
    // nvcc finds its toolkit by the name that it is called by, and gcc its own programs.
    if (is_nvcc) compiler = TOOLKIT_FILES "nvcc";
    else compiler = arguments[0] = find_host_compiler();

    char *folder = can_use_cache() ? folder_of_key() : NULL;
    if (folder || is_nvcc) setenv(OFF_VARIABLE, "1", true);  // for the compilers that this one runs
    if (!folder) run_compiler();
    bool depends_on_toolkit = try_entries(folder);
    mkdir(folder, 0777);
    if (!depends_on_toolkit && had_to_wait(folder)) try_entries(folder);
    int status = compile(folder);
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        return 128 + WTERMSIG(status);
    }
    return WEXITSTATUS(status);
}
