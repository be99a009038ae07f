/* Every event ends here, and nothing else sets a file's timer for later, so a file with nothing due
 * causes no wake-up. */
#include "daemon/file/schedule.h"

#include "daemon/file/draining.h"
#include "daemon/file/handles.h"
#include "daemon/file/lifetime.h"
#include "daemon/file/log_flush.h"
#include "daemon/file/owed_flush.h"
#include "daemon/file/reports.h"
#include "daemon/file/waiters.h"

/* No socket tells of the death of a rank that has no connection. */
enum { UNCONNECTED_POLL_MS = 50 };

static int64_t watch_calls(struct file *file)
{
    if (file->state == FILE_OPEN)
        return calls_look(&file->calls, file_logged_call(file), now_ms());
    file->calls.calling = false;
    return NEVER;
}

static void advance(struct file *file)
{
    struct file_set *set = file->set;
    (void)INVARIANT(file->state != FILE_NEW && file->state != FILE_REMOVED, NULL);
    int64_t due = handles_end_dead(file) ? now_ms() + UNCONNECTED_POLL_MS : NEVER;
    int64_t calls_due = watch_calls(file);
    due = MIN(due, calls_due);
    int64_t flush_due = owed_flush_step(file);
    int64_t drain_due = draining_step(file);
    int64_t watch_due = draining_watch_burst(file);
    int64_t report_due = reports_step(file);
    waiters_step(file);
    int64_t seal_due = log_flush_step(file);
    due = MIN(due, seal_due);
    file_wake_at(file, MIN(MIN(MIN(due, flush_due), MIN(drain_due, report_due)), watch_due));
    lifetime_retire(file);
    set->after_advance(set->owner);
}

void schedule_init(struct file_set *set)
{
    set->advance = advance;
    set->last_file_ms = now_ms();
    TAILQ_INIT(&set->list);
    TAILQ_INIT(&set->wanting_room);
}
