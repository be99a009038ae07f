#include "daemon/work/target_flush.h"

#include "common/base/sys.h"
#include "daemon/work/custody.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_by_name(const struct target_flush *flush)
{
    struct ledger_location location;
    struct error error;
    int found = -1;
    if (custody_locate(&flush->store->identity, flush->directory, &location, &error) == 0)
        found = custody_find(flush->store, &location, false, &error);
    custody_leave(&location, flush->directory);
    if (found < 0) {
        errno = error.code == CUSTODY_HELD ? ESTALE : error.code;
        return -1;
    }
    /* Its mode may allow only one of them. */
    int fd = sys_reopen(found, O_WRONLY);
    if (fd < 0)
        fd = sys_reopen(found, O_RDONLY);
    sys_close(&found);
    return fd;
}

void target_flush_run(struct target_flush *flush)
{
    if (flush->fd < 0)
        flush->fd = open_by_name(flush);
    flush->failure = flush->fd < 0 || fsync(flush->fd) < 0 ? errno : 0;
    sys_close(&flush->fd);
}
