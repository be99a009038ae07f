#include "common/base/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Not libc's statx, which the library guards. Asking for no field spares the servers. */
uint64_t mount_device(int fd)
{
    struct statx cached;
    struct stat status;
    if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &cached) == 0)
        return makedev(cached.stx_dev_major, cached.stx_dev_minor);
    return fstat(fd, &status) == 0 ? status.st_dev : 0;
}

/* "ID PARENT MAJOR:MINOR ROOT PLACE OPTIONS [TAG...] - TYPE SOURCE OPTIONS". Spaces within a field
 * are escaped, and the source may be empty. */
static bool parse(const char *line, uint64_t device, struct mount_line *mount)
{
    unsigned high, low;
    const char *rest = strstr(line, " - ");
    return rest && sscanf(line, "%*s %*s %u:%u", &high, &low) == 2 &&
           makedev(high, low) == device && sscanf(rest, " - %63s", mount->type) == 1 &&
           sscanf(strrchr(rest, ' '), "%1023s", mount->options) == 1;
}

bool mount_find(const char *table, uint64_t device, struct mount_line *mount)
{
    FILE *lines = fopen(table, "re");
    if (!lines)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, lines) > 0;)
        found = parse(line, device, mount);
    free(line);
    (void)fclose(lines);
    return found;
}

bool mount_has_option(const struct mount_line *mount, const char *option)
{
    return hasmntopt(&(struct mntent){.mnt_opts = (char *)mount->options}, option) != NULL;
}
