#include "common/ledger/location.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int ledger_locate(const char *target, struct ledger_location *location, char resolved[PATH_MAX],
                  struct error *error)
{
    char path[PATH_MAX], parent[PATH_MAX];
    location->directory = -1;
    if (!realpath(target, path) && (errno != ENOENT || !text_copy(path, sizeof path, target)))
        return error_system(error, "%s", target);
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
    location->directory = open(!slash ? "." : *path ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (location->directory < 0 || (resolved && sys_path_of(location->directory, parent) < 0)) {
        sys_close(&location->directory);
        return error_system(error, "%s", target);
    }
    ledger_name(name, location->name);
    if (resolved)
        text_format(resolved, PATH_MAX, "%s/%s", parent[1] ? parent : "", name);
    return 0;
}

void ledger_refresh(const struct ledger_location *location)
{
    filesystem_refresh_directory(filesystem_of(location->directory), location->directory);
}

int ledger_exists(const struct ledger_location *location)
{
    ledger_refresh(location);
    if (faccessat(location->directory, location->name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
        return 1;
    return errno == ENOENT ? 0 : -1;
}

/* A ledger inherits its directory's stripes, and a size or a time makes Lustre ask every one. Not
 * libc's statx, which the library guards. */
int ledger_examine(int directory, const char *name, mode_t *mode, uint32_t *owner)
{
    int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    struct statx some;
    struct stat all;
    if (syscall(SYS_statx, directory, name, flags, STATX_TYPE | STATX_UID, &some) == 0)
        all = (struct stat){.st_mode = some.stx_mode, .st_uid = some.stx_uid};
    else if (fstatat(directory, name, &all, flags) < 0)
        return -1;
    *mode = all.st_mode;
    *owner = all.st_uid;
    return 0;
}

int ledger_owner(const struct ledger_location *location, uint32_t *owner)
{
    mode_t mode;
    ledger_refresh(location);
    return ledger_examine(location->directory, location->name, &mode, owner);
}
