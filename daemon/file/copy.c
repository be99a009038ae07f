#include "daemon/file/copy.h"

#include "daemon/file/waiters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct copy {
    struct progress *progress; /* NULL before the first batch */
    char path[PATH_MAX];
};

int copy_begin(struct file *file, const char *path, struct error *error)
{
    (void)INVARIANT(!file->copy && file->state != FILE_OPEN, NULL);
    if (!(file->copy = calloc(1, sizeof *file->copy)))
        return error_set(error, ENOMEM, "the daemon is out of memory");
    text_copy(file->copy->path, sizeof file->copy->path, path);
    batch_task_cancel(file->batch);
    return 0;
}

const char *copy_path(const struct file *file)
{
    return file->copy ? file->copy->path : NULL;
}

/* It is first taken between batches, since a batch frees the segments that it has drained. */
const struct progress *copy_position(struct file *file)
{
    struct copy *copy = file->copy;
    size_t size = progress_size(file->progress->slots);
    if (!copy->progress && (copy->progress = malloc(size))) {
        memcpy(copy->progress, file->progress, size);
        if (file->keeps_logs)
            memset(copy->progress->position, 0, copy->progress->slots * sizeof(uint64_t));
        copy->progress->drained_bytes = 0;
    }
    return copy->progress;
}

static void end_copy(struct file *file, struct error *verdict)
{
    struct copy *copy = file->copy;
    if (!verdict->code && copy->progress->flags & (PROGRESS_LOST | PROGRESS_CUT))
        error_set(verdict, EIO, "what is intact was written to %s, but some of the logs are lost",
                  copy->path);
    if (!verdict->code) {
        bool partial = !file->keeps_logs && file->progress->drained_bytes;
        error_set(verdict, 0, "wrote %s%s to %s", text_size(copy->progress->drained_bytes).text,
                  partial ? ", only what had not been drained," : "", copy->path);
        /* Logs that could go nowhere else are safe in the copy. */
        if (health_is_stuck(file->health.state))
            file_discard(file);
    }
    waiters_answer_copy(file, verdict);
    free(copy->progress);
    free(copy);
    file->copy = NULL;
}

void copy_note_batch(struct file *file, struct batch_outcome *outcome)
{
    struct progress *old = file->copy->progress;
    file->copy->progress = outcome->progress;
    outcome->progress = old;
    if (outcome->error.code || outcome->complete)
        end_copy(file, &outcome->error);
}
