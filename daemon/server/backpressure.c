/* A writer that finds the spool full waits as long as draining can make room, and drains run
 * meanwhile, even if paused. Otherwise it is refused, and writes to the target itself. */
#include "daemon/server/backpressure.h"

#include "common/base/sys.h"

#include <errno.h>

enum {
    SEGMENTS_A_HANDLE = 4, /* that should fit in the spool, so that writing and draining overlap */
    STALL_MS = 3000,
};

static int64_t fitting_size(const struct server *server, int64_t wanted)
{
    int64_t share = server->spool.capacity / SEGMENTS_A_HANDLE / MAX(server->handles, 1);
    int64_t size = SEGMENT_SMALLEST;
    while (size < MIN(wanted, SEGMENT_LARGEST) && 2 * size <= share)
        size *= 2;
    return size;
}

/* Frees the oldest logs that are kept only in case someone wants them. */
static bool evict(struct server *server)
{
    struct file *file;
    TAILQ_FOREACH(file, &server->files, link) {
        if (!file->keep || file->copy_to || file->unreadable || batch_task_is_busy(file->batch) ||
            file->progress->drained_bytes == 0)
            continue;
        if (file->kept && (file->connections > 0 || !TAILQ_EMPTY(&file->waiters)))
            continue;
        if (file->kept) {
            file_remove(file);
        } else {
            file->keep = false;
            file_release_segments(file);
        }
        return true;
    }
    return false;
}

static struct segment *obtain(struct connection *connection, int64_t size, struct error *error)
{
    struct file *file = connection->file;
    struct segment_id id = {file->store.identity.id, connection->slot, connection->sequence};
    struct segment *segment;
    TAILQ_FOREACH_REVERSE(segment, &file->segments, segment_list, link)
    {
        if (segment->id.slot == id.slot && segment->id.sequence == id.sequence)
            return segment;
    }
    do
        segment = spool_take(&file->server->spool, id, size, error);
    while (!segment && error->code == ENOSPC && evict(file->server));
    if (segment)
        TAILQ_INSERT_TAIL(&file->segments, segment, link);
    return segment;
}

/* Returns false only if there is no room, and then has not replied. */
static bool grant(struct connection *connection, int64_t size)
{
    struct error error;
    const struct segment *segment = obtain(connection, size, &error);
    if (!segment && error.code == ENOSPC)
        return false;
    int fd = segment ? spool_open_segment(&connection->server->spool, segment->id) : -1;
    if (fd < 0) {
        if (segment)
            error_system(&error, "cannot open a log in the spool");
        connection_verdict(connection, &error);
        return true;
    }
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.segment.sequence = segment->id.sequence;
    reply.segment.size = segment->size;
    connection_reply(connection, &reply, fd);
    sys_close(&fd);
    return true;
}

static bool is_drainable(const struct file *file)
{
    return file_is_pending(file) && file->trouble < TROUBLE_FAILED && !file->abandoned;
}

/* Returns whether waiting can help. Behind other files only, it does not if those are stalled. */
static bool make_room(struct connection *connection)
{
    struct server *server = connection->server;
    bool any = false;
    struct file *file;
    TAILQ_FOREACH(file, &server->files, link) {
        if (!is_drainable(file))
            continue;
        any = true;
        if (!tickets_outstanding(&file->drains) && !passes_has_elder(file)) {
            file->drains.asked++;
            file_wake(file);
        }
    }
    if (!server->full_ms)
        server->full_ms = now_ms();
    bool stalled = now_ms() - MAX(server->meter.moved_ms, server->full_ms) > STALL_MS;
    return is_drainable(connection->file) || (any && !stalled);
}

/* Returns whether it has replied. */
static bool try_to_serve(struct connection *connection, bool may_wait)
{
    int64_t size = fitting_size(connection->server, connection->size);
    if (grant(connection, size)) {
        connection->server->full_ms = 0;
        return true;
    }
    if (may_wait && make_room(connection))
        return false;
    while (may_wait && (size /= 2) >= SEGMENT_SMALLEST)
        if (grant(connection, size))
            return true;
    connection_verdict(connection, &(struct error){ENOSPC, "the spool is full"});
    return true;
}

void room_request(struct connection *connection, uint64_t sequence, int64_t size, bool may_wait)
{
    connection->sequence = sequence;
    connection->size = size;
    bool queue = !TAILQ_EMPTY(&connection->server->wanting_room);
    if (queue && !may_wait)
        connection_verdict(connection, &(struct error){ENOSPC, "the spool is full"});
    else if (!try_to_serve(connection, may_wait))
        connection_wait(connection, WAIT_ROOM, connection->file);
}

void room_review(struct server *server)
{
    for (struct connection *waiter = TAILQ_FIRST(&server->wanting_room), *next; waiter;
         waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        try_to_serve(waiter, true);
    }
}
