/* Read the symbols of a loaded program or library from its file.
 *
 * The loader knows only exported symbols, and those of a static CUDA runtime are hidden.
 */

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* `offset` is from the file's load address, and 0 for a symbol that it takes from elsewhere. */
typedef void symbol_visitor(const char *name, Elf64_Addr offset, void *data);

enum reading { UNREAD, WITHOUT_KERNELS, WITH_KERNELS /* for the CUDA runtime to launch */ };

static enum reading visit_sections(const char *file, size_t size, symbol_visitor *visit, void *data) {
    const Elf64_Ehdr *header = (const void *)file;
    const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
    if (header->e_shstrndx >= header->e_shnum ||
        header->e_shoff + header->e_shnum * sizeof *sections > size)
        return UNREAD;
    const char *titles = file + sections[header->e_shstrndx].sh_offset;
    int has_kernels = 0;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        has_kernels |= !strcmp(titles + section->sh_name, ".nvFatBinSegment");
        if (section->sh_type != SHT_SYMTAB && section->sh_type != SHT_DYNSYM) continue;
        const char *names = file + sections[section->sh_link].sh_offset;
        const Elf64_Sym *symbols = (const void *)(file + section->sh_offset);
        for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++) {
            /* One with no size is a stub in assembly that only forwards the call, as JAX has. */
            int is_defined = symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_size;
            if (!is_defined || ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
                visit(names + symbols[i].st_name, is_defined ? symbols[i].st_value : 0, data);
        }
    }
    return has_kernels ? WITH_KERNELS : WITHOUT_KERNELS;
}

/* A file that is not the loaded one is left unread, since its addresses would be wrong. */
static enum reading visit_path(const char *path, const struct dl_phdr_info *loaded,
                               symbol_visitor *visit, void *data) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return UNREAD;
    size_t size = lseek(descriptor, 0, SEEK_END);
    const char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return UNREAD;
    const Elf64_Ehdr *header = (const void *)file;
    size_t segments = loaded->dlpi_phnum * sizeof(Elf64_Phdr);
    int is_the_loaded_one = size > sizeof *header && header->e_phoff + segments <= size &&
                            !memcmp(file + header->e_phoff, loaded->dlpi_phdr, segments);
    enum reading reading = is_the_loaded_one ? visit_sections(file, size, visit, data) : UNREAD;
    munmap((void *)file, size);
    return reading;
}

/* Visit each function of a loaded file. */
static enum reading visit_symbols(const struct dl_phdr_info *loaded, symbol_visitor *visit,
                                  void *data) {
    const char *name = *loaded->dlpi_name ? loaded->dlpi_name : "/proc/self/exe";
    enum reading reading = visit_path(name, loaded, visit, data);
    if (reading != UNREAD) return reading;
    /* The loader's name is out of date after a chdir, for example. The kernel's is not. */
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[PATH_MAX + 128];
    unsigned long start, end, address = (unsigned long)loaded->dlpi_phdr;
    while (maps && fgets(line, sizeof line, maps)) {
        if (sscanf(line, "%lx-%lx", &start, &end) != 2 || address < start || address >= end) continue;
        line[strcspn(line, "\n")] = 0;
        char *path = strchr(line, '/'); /* the kernel's own library has none */
        reading = path ? visit_path(path, loaded, visit, data) : WITHOUT_KERNELS;
        break;
    }
    if (maps) fclose(maps);
    return reading;
}
