#include "interpose/mpi/names.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *after_colon(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon > name && !memchr(name, '/', (size_t)(colon - name)) ? colon + 1 : name;
}

/* ROMIO takes these as prefixes, and Open MPI's own I/O takes none. */
const char *name_without_prefix(const char *name)
{
    static const char *const prefixes[] = {"ufs:",   "nfs:",   "lustre:", "gpfs:",    "xfs:",
                                           "panfs:", "pvfs2:", "ime:",    "quobyte:", "testfs:"};
#ifdef OPEN_MPI
    const char *component = getenv("OMPI_MCA_io");
    if (!component || (strncmp(component, "romio", 5) != 0 && strcmp(component, "^ompio") != 0))
        return name;
#endif
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return after_colon(name);
    return name;
}

static bool is_open_here(const char *name)
{
    char real[PATH_MAX], open_path[PATH_MAX];
    DIR *listing = realpath(name, real) ? opendir("/proc/self/fd") : NULL;
    bool found = false;
    for (const struct dirent *item; listing && !found && (item = readdir(listing));)
        found = item->d_name[0] != '.' &&
                sys_path_of((int)strtol(item->d_name, NULL, 10), open_path) == 0 &&
                strcmp(open_path, real) == 0;
    if (listing)
        closedir(listing);
    return found;
}

const char *name_opened(const char *name)
{
    const char *rest = after_colon(name);
    if (rest == name)
        return name;
    /* A rank whose open MPI has put off has neither. */
    bool whole = is_open_here(name);
    return whole == is_open_here(rest) ? name_without_prefix(name) : whole ? name : rest;
}

bool name_absolute(int directory, const char *path, char absolute[PATH_MAX])
{
    *absolute = '\0';
    if (*path != '/' && (directory == AT_FDCWD ? !getcwd(absolute, PATH_MAX)
                                               : sys_path_of(directory, absolute) < 0))
        return false;
    size_t used = strcmp(absolute, "/") == 0 ? 0 : strlen(absolute);
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            while (used > 0 && absolute[--used] != '/')
                continue;
        } else if (length > 1 || *path != '.') {
            if (used + length + 2 > PATH_MAX)
                return false;
            absolute[used++] = '/';
            memcpy(absolute + used, path, length);
            used += length;
        }
    }
    text_copy(absolute + used, 2, used ? "" : "/");
    return true;
}
