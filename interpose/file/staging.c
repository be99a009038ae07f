#include "interpose/file/staging.h"

void staging_init(struct staging *staging, struct waiting *waiting)
{
    link_init(&staging->link, (struct link_hooks){waiting_tick_client, waiting_for_room, waiting});
    writer_init(&staging->writer, &staging->link);
}

void staging_close(struct staging *staging)
{
    reader_free(staging->reader);
    staging->reader = NULL;
    writer_close(&staging->writer);
    link_close(&staging->link);
}

int staging_append(struct staging *staging, struct unwritten *rest, int64_t *logged)
{
    const struct link *link = &staging->link;
    struct error cause;
    int64_t before = link->slot->staged_bytes;
    int result = writer_append(&staging->writer, rest, &cause);
    *logged += link->slot->staged_bytes - before;
    if (result == 0)
        return 0;
    if (*cause.text && !atomic_exchange(&link->board->warned, true))
        say_once(SAY_WARN, "writing directly until that changes: %s (%s)", cause.text,
                 link->client.place.path);
    return cause.code;
}

_Atomic uint64_t *staging_arrivals(const struct staging *staging)
{
    return &staging->link.board->slot[staging->leader_slot].arrivals;
}

uint64_t staging_expect(struct staging *staging, int64_t more)
{
    return staging->expected += (uint64_t)more;
}

/* The ranks meet on the board, which costs a fraction of MPI's barrier. */
void staging_barrier(struct staging *staging, struct team *team)
{
    if (team->node_size == 1)
        return;
    _Atomic uint64_t *arrivals = staging_arrivals(staging);
    uint64_t all = staging_expect(staging, team->node_size);
    struct patience patience = {0};
    for (uint64_t arrived = ++*arrivals; arrived < all; arrived = *arrivals)
        team_pause(team, &patience);
}
