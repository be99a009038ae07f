#include "daemon/work/flush_task.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int start_write_back(int fd)
{
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int flush_segment(int logs, struct segment_id id, int (*flush)(int fd))
{
    int fd = openat(logs, segment_name(id).text, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1; /* drained meanwhile */
    int result = flush(fd);
    sys_close(&fd);
    return result;
}

/* The spool itself need not be readable, and then its folder is as old as the spool. */
static int flush_names(const struct flush_task *task)
{
    int above = openat(task->folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = above >= 0 ? fsync(above) : 0;
    sys_close(&above);
    return result < 0 || fsync(task->folder) < 0 || fsync(task->files) < 0 || fsync(task->logs) < 0
               ? -1
               : 0;
}

/* With all segments on their way at once, the disk is not idle between their flushes. Nobody waits
 * for a seal. */
static int flush_all(const struct flush_task *task)
{
    for (size_t i = 0; !task->seal && i < task->count; i++)
        (void)flush_segment(task->logs, task->segments[i], start_write_back);
    for (size_t i = 0; i < task->count; i++)
        if (flush_segment(task->logs, task->segments[i], fdatasync) < 0)
            return -1;
    if (flush_names(task) < 0 || fdatasync(task->store->fd) < 0)
        return -1;
    if (!task->seal)
        return 0;
    task->store->board->sealed = board_seal(task->store->board);
    return fdatasync(task->store->fd);
}

void flush_task_run(struct flush_task *task)
{
    task->error.code = 0;
    if (flush_all(task) < 0)
        error_system(&task->error, "cannot flush the logs in the spool");
}
