/* hide_symbols LIBRARY REGEX
 * Makes the matching exports of a shared library local, in place. The library still reaches them,
 * but the dynamic linker shows them to nobody else, as if it were a version that lacks them. */
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <regex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
    regex_t pattern;
    struct stat status;
    if (argc != 3 || regcomp(&pattern, argv[2], REG_EXTENDED | REG_NOSUB))
        errx(2, "usage: hide_symbols LIBRARY REGEX");
    int fd = open(argv[1], O_RDWR);
    if (fd < 0 || fstat(fd, &status) < 0)
        err(1, "%s", argv[1]);
    char *image = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (image == MAP_FAILED || memcmp(image, ELFMAG, SELFMAG) != 0)
        errx(1, "%s is not a library", argv[1]);

    const ElfW(Ehdr) *header = (void *)image;
    const ElfW(Shdr) *sections = (void *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_DYNSYM)
            continue;
        ElfW(Sym) *symbols = (void *)(image + sections[i].sh_offset);
        const char *names = image + sections[sections[i].sh_link].sh_offset;
        for (size_t k = 0; k < sections[i].sh_size / sizeof *symbols; k++) {
            if (symbols[k].st_shndx == SHN_UNDEF ||
                regexec(&pattern, names + symbols[k].st_name, 0, NULL, 0))
                continue;
            symbols[k].st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbols[k].st_info));
            symbols[k].st_other = STV_HIDDEN;
        }
    }
    regfree(&pattern);
    return 0;
}
