#include "daemon/file/space.h"

#include "daemon/file/draining.h"
#include "daemon/file/lifetime.h"

#include <errno.h>

/* So many should fit in the spool, so that writing and draining overlap. */
enum { SEGMENTS_A_HANDLE = 4 };

int64_t space_segment_size(const struct file_set *set, int64_t wanted)
{
    int64_t share = set->spool.capacity / SEGMENTS_A_HANDLE / MAX(set->handles, 1);
    int64_t size = SEGMENT_SMALLEST;
    while (size < MIN(wanted, SEGMENT_LARGEST) && 2 * size <= share)
        size *= 2;
    return size;
}

/* Frees the oldest logs that are kept only in case someone wants them. */
static bool evict(struct file_set *set)
{
    struct file *file;
    TAILQ_FOREACH(file, &set->list, link) {
        if (!file->keeps_logs || file->copy || batch_task_is_busy(file->batch) ||
            file->progress->drained_bytes == 0)
            continue;
        if (!file_state_is_kept(file->state)) {
            file->keeps_logs = false;
            file_release_segments(file);
            return true;
        }
        if (!lifetime_is_in_use(file)) {
            lifetime_remove(file);
            return true;
        }
    }
    return false;
}

struct segment *space_take_segment(struct file *file, uint32_t slot, uint64_t sequence,
                                   int64_t size, struct error *error)
{
    struct segment_id id = {file->store.identity.id, slot, sequence};
    struct segment *segment;
    TAILQ_FOREACH_REVERSE(segment, &file->segments, segment_list, link)
    {
        if (segment->id.slot == slot && segment->id.sequence == sequence)
            return segment;
    }
    do
        segment = spool_take(&file->set->spool, id, size, error);
    while (!segment && error->code == ENOSPC && evict(file->set));
    if (segment)
        TAILQ_INSERT_TAIL(&file->segments, segment, link);
    return segment;
}

bool space_is_drainable(const struct file *file)
{
    return file_is_pending(file) && !health_is_stuck(file->health.state) &&
           !file_state_is_discarded(file->state);
}

bool space_make_room(struct file_set *set)
{
    bool any = false;
    struct file *file;
    TAILQ_FOREACH(file, &set->list, link) {
        if (!space_is_drainable(file))
            continue;
        any = true;
        if (!tickets_outstanding(&file->drains) && !draining_is_behind(file)) {
            tickets_take(&file->drains);
            file_wake(file);
        }
    }
    return any;
}
