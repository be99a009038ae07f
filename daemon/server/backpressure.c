/* A writer that finds the spool full waits as long as draining can make room, and drains run
 * meanwhile, even if paused. Otherwise it is refused, and writes to the target itself. */
#include "daemon/server/backpressure.h"

#include "common/base/sys.h"
#include "daemon/file/space.h"

#include <errno.h>

enum { STALL_MS = 3000 };

/* Returns false only if there is no room, and then has not replied. */
static bool grant(struct connection *connection, int64_t size)
{
    struct error error;
    const struct segment *segment = space_take_segment(connection->file, connection->slot,
                                                       connection->wanted_sequence, size, &error);
    if (!segment && error.code == ENOSPC)
        return false;
    int fd = segment ? spool_open_segment(&connection->server->files.spool, segment->id) : -1;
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

/* Returns whether waiting can help. Behind other files only, it does not if those are stalled. */
static bool make_room(struct connection *connection)
{
    struct server *server = connection->server;
    bool any = space_make_room(&server->files);
    if (!server->full_ms)
        server->full_ms = now_ms();
    bool stalled = now_ms() - MAX(server->files.meter.moved_ms, server->full_ms) > STALL_MS;
    return space_is_drainable(connection->file) || (any && !stalled);
}

/* Returns whether it has replied. */
static bool try_to_serve(struct connection *connection, bool may_wait)
{
    int64_t size = space_segment_size(&connection->server->files, connection->wanted_size);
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

void backpressure_request(struct connection *connection, uint64_t sequence, int64_t size,
                          bool may_wait)
{
    connection->wanted_sequence = sequence;
    connection->wanted_size = size;
    bool queue = !TAILQ_EMPTY(&connection->server->files.wanting_room);
    if (queue && !may_wait)
        connection_verdict(connection, &(struct error){ENOSPC, "the spool is full"});
    else if (!try_to_serve(connection, may_wait))
        connection_wait(connection, WAIT_ROOM, connection->file);
}

void backpressure_review(struct server *server)
{
    for (struct waiter *waiter = TAILQ_FIRST(&server->files.wanting_room), *next; waiter;
         waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        try_to_serve(waiter->owner, true);
    }
}
