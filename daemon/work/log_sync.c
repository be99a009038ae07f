#include "daemon/work/log_sync.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int flush_segment(const struct spool *spool, struct segment_id id)
{
    int fd = spool_open_segment(spool, id);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1; /* drained meanwhile */
    int result = fdatasync(fd);
    sys_close(&fd);
    return result;
}

/* The spool itself need not be readable, and then its folder is as old as the spool. */
static int flush_names(const struct spool *spool)
{
    int above = openat(spool->folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = above >= 0 ? fsync(above) : 0;
    sys_close(&above);
    return result < 0 || fsync(spool->folder) < 0 || fsync(spool->files) < 0 ||
                   fsync(spool->logs) < 0
               ? -1
               : 0;
}

static int flush_all(const struct log_sync *sync)
{
    for (size_t i = 0; i < sync->count; i++)
        if (flush_segment(sync->spool, sync->segments[i]) < 0)
            return -1;
    if (flush_names(sync->spool) < 0 || fdatasync(sync->store->fd) < 0)
        return -1;
    if (!sync->seal)
        return 0;
    sync->store->board->sealed = board_seal(sync->store->board);
    return fdatasync(sync->store->fd);
}

void log_sync_run(struct log_sync *sync)
{
    sync->error.code = 0;
    if (flush_all(sync) < 0)
        error_system(&sync->error, "cannot flush the logs in the spool");
}
