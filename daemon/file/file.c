#include "daemon/file/file.h"

#include "daemon/work/custody.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_RANGES_TOLD = 4 };

struct file *file_find(const struct file_set *set, uint64_t id)
{
    struct file *file;
    TAILQ_FOREACH(file, &set->list, link)
        if (file->store.identity.id == id)
            break;
    return file;
}

void file_move(struct file *file, enum file_state state)
{
    state_check_move("a file", file_states, file->state, state, NULL);
    file->set->kept_count += file_state_is_kept(state) - file_state_is_kept(file->state);
    file->state = state;
}

void file_discard(struct file *file)
{
    if (!file_state_is_discarded(file->state))
        file_move(file, file_state_after_discard(file->state));
}

void file_advance(struct file *file)
{
    file->set->advance(file);
}

static void on_timer(uv_timer_t *timer)
{
    file_advance(timer->data);
}

void file_wake(struct file *file)
{
    uv_timer_start(&file->timer, on_timer, 0, 0);
}

void file_wake_all(struct file_set *set)
{
    struct file *file;
    TAILQ_FOREACH(file, &set->list, link)
        file_wake(file);
}

void file_wake_at(struct file *file, int64_t due)
{
    uv_timer_stop(&file->timer);
    if (due == NEVER)
        return;
    uv_update_time(file->set->loop);
    uv_timer_start(&file->timer, on_timer, (uint64_t)MAX(due - now_ms(), 1), 0);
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
        if (useless || (drained && !file->keeps_logs)) {
            TAILQ_REMOVE(&file->segments, segment, link);
            spool_release(&file->set->spool, segment);
        }
    }
}

bool file_is_pending(const struct file *file)
{
    const struct board *board = file->store.board;
    for (uint32_t i = 0; i < board_slots(board); i++)
        if (board->slot[i].tail > board->slot[i].drained)
            return true;
    return file->state == FILE_UNREADABLE;
}

bool file_is_busy(const struct file *file)
{
    return batch_task_is_busy(file->batch) || file->other_tasks > 0 ||
           file->store.board->direct_flush == DIRECT_FLUSH_OWED;
}

bool file_was_aborted(const struct file *file)
{
    const struct board *board = file->store.board;
    for (uint32_t i = 0; i < board_slots(board); i++)
        if (board->slot[i].state == SLOT_ABORTED)
            return true;
    return false;
}

bool file_has_loss(const struct file *file)
{
    return (file->progress->flags & (PROGRESS_LOST | PROGRESS_CUT)) ||
           file->store.board->direct_flush > 0;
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
    uint64_t call = file->store.identity.nodes > 1 ? SLOT_UNTAKEN : 0;
    for (uint32_t i = 0; i < board_slots(board); i++) {
        uint64_t logged = board->slot[i].logged_call;
        call = MIN(call, logged);
    }
    return call == SLOT_UNTAKEN ? 0 : call;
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
    if (file_state_is_discarded(file->state)) {
        error_set(error, EIO, "its logs were given up before they were drained");
    } else if (file->health.state != HEALTH_GOOD) {
        *error = file->health.error;
        if (error->code == CUSTODY_HELD)
            error->code = ESTALE;
    } else if (file->store.board->direct_flush > 0) {
        int code = file->store.board->direct_flush;
        error_set(error, code,
                  "what was written directly could not be flushed, and may be lost: %s",
                  strerror(code));
    } else if (file_has_loss(file)) {
        describe_loss(file->progress, error);
    } else {
        return false;
    }
    return true;
}
