/* The debt is on the board, so it outlives the daemon. Until it is paid the file is neither sealed
 * nor finished: a loss of power then shows as one of an open file. No log has these bytes, so a
 * flush that fails cannot be repeated, and is a loss. */
#include "daemon/file/owed_flush.h"

#include "daemon/work/target_flush.h"

#include <stdlib.h>

/* On FUSE the ranks' own close of the file would queue behind the flush. */
enum { CLOSING_MS = 10 };

struct owed_flush {
    int64_t due_ms; /* 0 while the file is open */
    struct task task;
    struct target_flush work;
};

struct owed_flush *owed_flush_new(void)
{
    struct owed_flush *flush = calloc(1, sizeof *flush);
    if (flush)
        flush->work.fd = -1;
    return flush;
}

void owed_flush_add(struct file *file, int *fd)
{
    struct target_flush *work = &file->owed_flush->work;
    file->store.board->direct_flush = DIRECT_FLUSH_OWED;
    if (work->fd >= 0)
        return;
    work->fd = *fd;
    *fd = -1;
}

static void run(struct task *task)
{
    target_flush_run(&((struct file *)task->owner)->owed_flush->work);
}

static void done(struct task *task)
{
    struct file *file = task->owner;
    file->store.board->direct_flush = file->owed_flush->work.failure;
    file_advance(file);
}

int64_t owed_flush_step(struct file *file)
{
    struct owed_flush *flush = file->owed_flush;
    if (file->store.board->direct_flush != DIRECT_FLUSH_OWED || file->state == FILE_OPEN ||
        flush->task.busy)
        return NEVER;
    if (!flush->due_ms)
        flush->due_ms = now_ms() + CLOSING_MS;
    if (now_ms() < flush->due_ms)
        return flush->due_ms;
    flush->work.store = &file->store;
    flush->work.directory = file->directory;
    flush->task = (struct task){.run = run,
                                .done = done,
                                .owner = file,
                                .kind = LANE_DRAIN,
                                .device = file->store.identity.device,
                                .urgent = true};
    pool_submit(&file->set->pool, &flush->task);
    return NEVER;
}
