#include "daemon/file/file.h"

#include "common/base/sys.h"
#include "common/format/drain_flags.h"
#include "daemon/server/status.h"
#include "daemon/work/custody.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_RANGES_TOLD = 4 };

struct file *file_new(struct server *server, uint64_t id)
{
    struct file *file = calloc(1, sizeof *file);
    struct progress *progress = calloc(1, progress_size(0));
    if (!file || !progress ||
        !(file->batch = batch_task_new(&server->pool, passes_batch_done, file))) {
        free(file);
        free(progress);
        return NULL;
    }
    file->server = server;
    file->progress = progress;
    file->store.identity.id = id;
    file->store.fd = file->directory = file->post.ledger.fd = -1;
    TAILQ_INIT(&file->segments);
    TAILQ_INIT(&file->waiters);
    return file;
}

void file_enlist(struct file *file)
{
    struct server *server = file->server;
    uint64_t device = file->store.identity.device;
    file->post_task = (struct task){.owner = file, .kind = LANE_LEDGER, .device = device};
    file->sync_task = (struct task){.owner = file, .kind = LANE_SPOOL};
    file->bell.listened_ms = file->posted_ms = now_ms();
    uv_timer_init(&server->loop, &file->timer);
    file->timer.data = file;
    TAILQ_INSERT_TAIL(&server->files, file, link);
    server->file_count++;
    ++*control_bucket(server->control, file->store.identity.inode);
}

struct file *file_create(struct server *server, const struct message *request, struct error *error)
{
    const struct attach_request *attach = &request->attach;
    if (server->file_count - server->kept_count >= server->most_files) {
        error_set(error, EMFILE, "the daemon already has %d files", server->most_files);
        return NULL;
    }
    struct file *file = file_new(server, sys_random_id());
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
    } else if (store_create(&file->store, server->spool.files, error) == 0) {
        file->keep = identity->flags & ENTRY_KEEP;
        file->closes_early = request->flags & FLAG_EARLY;
        file->store.board->size = attach->size;
        file->store.board->mtime_ns = attach->mtime_ns;
        /* On one node, the ledger is made with this page. */
        file->posted.state = attach->nodes == 1 ? NODE_OPEN : NODE_BLANK;
        file_enlist(file);
        return file;
    }
    free(file->batch);
    free(file->progress);
    free(file);
    return NULL;
}

struct file *file_find(struct server *server, uint64_t id)
{
    struct file *file;
    TAILQ_FOREACH(file, &server->files, link)
        if (file->store.identity.id == id)
            break;
    return file;
}

static void close_descriptors(struct file *file)
{
    batch_task_close(file->batch, file->store.identity.device);
    int *fds[] = {&file->post.ledger.fd, &file->directory};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        pool_close(&file->server->pool, file->store.identity.device, *fds[i]);
        *fds[i] = -1;
    }
}

static void free_file(uv_handle_t *timer)
{
    struct file *file = timer->data;
    free(file->batch);
    free(file->progress);
    free(file);
}

/* The entry goes first: segments without one are known to be waste. */
void file_remove(struct file *file)
{
    struct server *server = file->server;
    struct spool *spool = &server->spool;
    status_remember(file);
    file->store.board->delivered = !file->abandoned;
    bool removed = unlinkat(file->kept ? spool->kept : spool->files,
                            store_name(file->store.identity.id).text, 0) == 0 ||
                   errno == ENOENT;
    if (!removed)
        say(SAY_WARN, "%s: cannot remove its entry from the spool: %s", file->store.identity.path,
            strerror(errno));
    for (struct segment *segment; (segment = TAILQ_FIRST(&file->segments));) {
        TAILQ_REMOVE(&file->segments, segment, link);
        spool_release(spool, segment);
    }
    close_descriptors(file);
    store_close(&file->store);
    TAILQ_REMOVE(&server->files, file, link);
    server->file_count--;
    server->kept_count -= file->kept;
    server->last_file_ms = now_ms();
    --*control_bucket(server->control, file->store.identity.inode);
    uv_close((uv_handle_t *)&file->timer, free_file);
}

void file_keep(struct file *file)
{
    struct server *server = file->server;
    struct short_text name = store_name(file->store.identity.id);
    if (renameat(server->spool.files, name.text, server->spool.kept, name.text) < 0) {
        file_remove(file);
        return;
    }
    file->store.board->delivered = true;
    file->kept = true;
    server->kept_count++;
    server->last_file_ms = now_ms();
    close_descriptors(file);
    sys_close(&file->store.fd);
}

void file_release_segments(struct file *file)
{
    for (struct segment *segment = TAILQ_FIRST(&file->segments), *next; segment; segment = next) {
        next = TAILQ_NEXT(segment, link);
        const struct slot *slot = &file->store.board->slot[segment->id.slot];
        bool ended = slot->state != SLOT_OPEN;
        uint64_t start = log_position(segment->id.sequence, 0);
        bool drained = segment->id.sequence < log_sequence(slot->drained) ||
                       (ended && slot->drained >= slot->tail);
        /* One that is too small was being made when a daemon died. */
        bool useless = start >= slot->tail && (ended || segment->size < SEGMENT_SMALLEST);
        if (useless || (drained && !file->keep)) {
            TAILQ_REMOVE(&file->segments, segment, link);
            spool_release(&file->server->spool, segment);
        }
    }
}

int file_add_handle(struct file *file, uint32_t *slot, struct error *error)
{
    struct board *board = file->store.board;
    /* A closed log has ended its last segment, so another handle can carry it on. */
    for (*slot = 0; *slot < ENTRY_MAX_SLOTS; ++*slot) {
        struct slot *candidate = &board->slot[*slot];
        if (candidate->state != SLOT_UNUSED &&
            (candidate->state != SLOT_CLOSED || log_offset(candidate->tail) != 0))
            continue;
        int fd = store_lock_slot(&file->store, *slot);
        if (fd < 0 && errno == EAGAIN)
            continue;
        if (fd < 0)
            return error_system(error, "cannot lock the entry");
        candidate->hold = 0;
        board->slots = MAX(board->slots, *slot + 1);
        candidate->state = SLOT_OPEN;
        file->handles++;
        file->server->handles++;
        return fd;
    }
    return error_set(error, EMFILE, "more than %d handles have it open on one node",
                     ENTRY_MAX_SLOTS);
}

void file_end_handle(struct file *file, uint32_t slot, enum slot_state state)
{
    if (file->store.board->slot[slot].state != SLOT_OPEN)
        return;
    file->store.board->slot[slot].state = state;
    file->handles--;
    file->server->handles--;
    file->closed_ns = clock_ns(CLOCK_REALTIME);
    file_release_segments(file);
}

bool file_check_ranks(struct file *file)
{
    const struct board *board = file->store.board;
    bool strays = false;
    for (uint32_t i = 0; file->handles > 0 && i < board_slots(board); i++) {
        if (board->slot[i].state != SLOT_OPEN || file->connected[i])
            continue;
        if (store_has_ranks(&file->store, i, 1))
            strays = true;
        else
            file_end_handle(file, i, SLOT_ABORTED);
    }
    return strays;
}

void file_take_descriptors(struct file *file, struct message_fds *fds)
{
    if (fds->count != 2)
        return;
    batch_task_offer_target(file->batch, &fds->fd[0]);
    if (file->directory < 0) {
        file->directory = fds->fd[1];
        fds->fd[1] = -1;
    }
}

bool file_is_pending(const struct file *file)
{
    const struct board *board = file->store.board;
    for (uint32_t i = 0; i < board_slots(board); i++)
        if (board->slot[i].tail > board->slot[i].drained)
            return true;
    return file->unreadable;
}

bool file_is_busy(const struct file *file)
{
    return batch_task_is_busy(file->batch) || file->post_task.busy || file->sync_task.busy;
}

bool file_has_loss(const struct file *file)
{
    return file->progress->flags & (PROGRESS_LOST | PROGRESS_CUT);
}

int64_t file_staged_bytes(const struct file *file)
{
    const struct board *board = file->store.board;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < board_slots(board); i++)
        bytes += (uint64_t)board->slot[i].staged_bytes;
    return MAX((int64_t)(bytes % (UINT64_C(1) << 60)), file->progress->drained_bytes);
}

/* Counts what the running batch has written as drained, but is 0 only once that is durable. */
int64_t file_pending_bytes(const struct file *file)
{
    int64_t bytes = file_staged_bytes(file) - file->progress->drained_bytes;
    if (bytes == 0 || !file_is_pending(file))
        return 0;
    return MAX(bytes - batch_task_written(file->batch), 1);
}

uint64_t file_logged_call(const struct file *file)
{
    const struct board *board = file->store.board;
    uint64_t call = board_slots(board) && file->store.identity.nodes > 1 ? UINT64_MAX : 0;
    for (uint32_t i = 0; i < board_slots(board); i++) {
        uint64_t logged = board->slot[i].logged_call;
        call = MIN(call, logged);
    }
    return call;
}

static void describe_loss(const struct progress *progress, struct error *error)
{
    error_set(
        error, EIO, "%s%s",
        progress->flags & PROGRESS_CUT
            ? "the node went down while it was open, and writes since the last sync may be lost"
            : "its logs were damaged",
        progress->lost_count ? "; data was lost within bytes" : "");
    for (uint32_t i = 0; i < MIN(progress->lost_count, MOST_RANGES_TOLD); i++) {
        size_t used = strlen(error->text);
        text_format(error->text + used, sizeof error->text - used, "%s %" PRId64 "-%" PRId64 "%s",
                    i ? "," : "", progress->lost[i].start, progress->lost[i].end - 1,
                    i + 1 == MOST_RANGES_TOLD && progress->lost_count > i + 1 ? " and more" : "");
    }
}

bool file_complaint(const struct file *file, struct error *error)
{
    if (file->abandoned) {
        error_set(error, EIO, "its logs were given up before they were drained");
    } else if (file->trouble != TROUBLE_NONE) {
        *error = file->error;
        if (error->code == CUSTODY_HELD)
            error->code = ESTALE;
    } else if (file_has_loss(file)) {
        describe_loss(file->progress, error);
    } else {
        return false;
    }
    return true;
}
