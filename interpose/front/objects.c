/* Questions about the objects that the program has loaded. */
#include "interpose/front/front.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

struct nth {
    int left;
    const char *name;
};

static int take_nth(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct nth *nth = context;
    nth->name = info->dlpi_name;
    return nth->left-- == 0;
}

/* Python loads MPI into a module's private scope, where a plain lookup does not reach. */
static void *find_anywhere(const char *symbol)
{
    void *address = dlsym(RTLD_DEFAULT, symbol);
    for (int i = 0; !address; i++) {
        struct nth nth = {i, NULL};
        if (!dl_iterate_phdr(take_nth, &nth))
            break;
        void *object = *nth.name ? dlopen(nth.name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (object) {
            address = dlsym(object, symbol);
            dlclose(object);
        }
    }
    return address;
}

void *object_defining(const char *symbol, const char **path)
{
    Dl_info info;
    void *address = find_anywhere(symbol);
    if (!address || !dladdr(address, &info))
        return NULL;
    *path = info.dli_fname;
    return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

static ElfW(Addr) dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these entries on most machines, but not on all. */
static const void *dynamic_table(const struct link_map *object, ElfW(Sxword) tag)
{
    ElfW(Addr) address = dynamic_value(object, tag);
    return (const void *)(address && address < object->l_addr ? object->l_addr + address : address);
}

bool object_imports(const void *address, const char *symbol)
{
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    Dl_info info;
    struct link_map *object;
    if (!dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP))
        return false;
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    for (size_t i = 0; symbols && names && i < COUNT_OF(tables); i++) {
        const ElfW(Rela) *uses = dynamic_table(object, tables[i][0]);
        size_t count = uses ? dynamic_value(object, tables[i][1]) / sizeof *uses : 0;
        for (size_t use = 0; use < count; use++) {
            const char *name = names + symbols[ELF64_R_SYM(uses[use].r_info)].st_name;
            if (strcmp(name, symbol) == 0)
                return true;
        }
    }
    return false;
}
