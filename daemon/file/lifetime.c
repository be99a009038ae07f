#include "daemon/file/lifetime.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/format/drain_flags.h"
#include "daemon/file/draining.h"
#include "daemon/file/handles.h"
#include "daemon/file/log_flush.h"
#include "daemon/file/owed_flush.h"
#include "daemon/file/reports.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_KEPT_FILES = 256 };

struct file *lifetime_new(struct file_set *set, uint64_t id, bool closes_early)
{
    struct file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->set = set;
    file->store.identity.id = id;
    file->store.fd = file->directory = -1;
    TAILQ_INIT(&file->segments);
    TAILQ_INIT(&file->waiters);
    file->progress = calloc(1, progress_size(0));
    file->batch = batch_task_new(&set->pool, draining_batch_done, file);
    file->handles = handles_new();
    file->draining = draining_new();
    file->closes_early = closes_early;
    file->reports = reports_new();
    file->log_flush = log_flush_new();
    file->owed_flush = owed_flush_new();
    if (file->progress && file->batch && file->handles && file->draining && file->reports &&
        file->log_flush && file->owed_flush)
        return file;
    lifetime_free(file);
    return NULL;
}

void lifetime_free(struct file *file)
{
    if (!file)
        return;
    free(file->progress);
    free(file->batch);
    free(file->handles);
    free(file->draining);
    free(file->reports);
    free(file->log_flush);
    free(file->owed_flush);
    free(file);
}

void lifetime_enlist(struct file *file)
{
    struct file_set *set = file->set;
    uv_timer_init(set->loop, &file->timer);
    file->timer.data = file;
    TAILQ_INSERT_TAIL(&set->list, file, link);
    set->count++;
    ++*control_bucket(set->control, file->store.identity.inode);
}

struct file *lifetime_create(struct file_set *set, const struct message *request,
                             struct error *error)
{
    const struct attach_request *attach = &request->attach;
    if (set->count - set->kept_count >= set->most_files) {
        error_set(error, EMFILE, "the daemon already has %d files", set->most_files);
        return NULL;
    }
    struct file *file = lifetime_new(set, sys_random_id(), request->flags & FLAG_EARLY);
    if (!file) {
        error_set(error, ENOMEM, "the daemon is out of memory");
        return NULL;
    }
    struct identity *identity = &file->store.identity;
    *identity = (struct identity){
        .id = identity->id,
        .open_id = attach->open_id,
        .device = attach->device,
        .inode = attach->inode,
        .created_ns = clock_ns(CLOCK_REALTIME),
        .timeout_ms = attach->timeout_ms,
        .domain_size = attach->domain_size,
        .node = attach->node,
        .nodes = attach->nodes,
        .flags = (request->flags & FLAG_ONCLOSE ? ENTRY_ONCLOSE : 0) |
                 (request->flags & FLAG_KEEP ? ENTRY_KEEP : 0) | (request->flags & DRAIN_FLAGS),
    };
    text_copy(identity->boot_id, sizeof identity->boot_id, store_boot_id());
    memcpy(identity->job, attach->job, sizeof identity->job - 1);
    text_copy(identity->path, sizeof identity->path, request->text);
    identity_seal(identity);
    if (identity_check(identity, error) < 0 || attach->size < 0) {
        error_set(error, EINVAL, "the request describes no valid file");
    } else if (store_create(&file->store, set->spool.files, error) == 0) {
        file->keeps_logs = identity->flags & ENTRY_KEEP;
        file->store.board->size = attach->size;
        file->store.board->mtime_ns = attach->mtime_ns;
        file->flushed = true;
        reports_note_new(file);
        lifetime_enlist(file);
        return file;
    }
    lifetime_free(file);
    return NULL;
}

bool lifetime_is_in_use(const struct file *file)
{
    return file_is_busy(file) || file->copy || handles_any_connected(file) ||
           !TAILQ_EMPTY(&file->waiters);
}

static void close_descriptors(struct file *file)
{
    batch_task_close(file->batch, file->store.identity.device);
    reports_close(file);
    pool_close(&file->set->pool, file->store.identity.device, file->directory);
    file->directory = -1;
}

static void on_timer_closed(uv_handle_t *timer)
{
    lifetime_free(timer->data);
}

/* The entry goes first: segments without one are known to be waste. */
void lifetime_remove(struct file *file)
{
    struct file_set *set = file->set;
    struct spool *spool = &set->spool;
    (void)INVARIANT(!lifetime_is_in_use(file), NULL);
    set->before_remove(set->owner, file);
    file->store.board->delivered = !file_state_is_discarded(file->state);
    int directory = file_state_is_kept(file->state) ? spool->kept : spool->files;
    file_move(file, FILE_REMOVED);
    bool removed =
        unlinkat(directory, entry_name(file->store.identity.id).text, 0) == 0 || errno == ENOENT;
    if (!removed)
        say(SAY_WARN, "%s: cannot remove its entry from the spool: %s", file->store.identity.path,
            strerror(errno));
    for (struct segment *segment; (segment = TAILQ_FIRST(&file->segments));) {
        TAILQ_REMOVE(&file->segments, segment, link);
        spool_release(spool, segment);
    }
    close_descriptors(file);
    store_close(&file->store);
    TAILQ_REMOVE(&set->list, file, link);
    set->count--;
    set->last_file_ms = now_ms();
    --*control_bucket(set->control, file->store.identity.inode);
    uv_close((uv_handle_t *)&file->timer, on_timer_closed);
}

static void keep(struct file *file)
{
    struct file_set *set = file->set;
    struct short_text name = entry_name(file->store.identity.id);
    if (renameat(set->spool.files, name.text, set->spool.kept, name.text) < 0) {
        lifetime_remove(file);
        return;
    }
    file->store.board->delivered = true;
    file_move(file, FILE_KEPT);
    set->last_file_ms = now_ms();
    close_descriptors(file);
    sys_close(&file->store.fd);
}

void lifetime_retire(struct file *file)
{
    if (!file_state_is_finished(file->state) || lifetime_is_in_use(file))
        return;
    bool discarded = file_state_is_discarded(file->state);
    /* A loss stays in the status until the user lets it go. */
    if (!discarded && (file->state == FILE_KEPT || file_has_loss(file)))
        return;
    if (!discarded && file->keeps_logs && !TAILQ_EMPTY(&file->segments) &&
        file->set->kept_count < MOST_KEPT_FILES)
        keep(file);
    else
        lifetime_remove(file);
}
