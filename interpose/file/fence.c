/* order/fence_rule.c says whether there is anything to wait for, and drain_wait.c waits. Other
 * nodes come first, then this one. A fence fails if a drain does, or if a daemon or a node stays
 * silent; the bytes are then still in the logs. */
#include "interpose/file/fence.h"

#include "interpose/file/drain_wait.h"
#include "interpose/file/refresh.h"
#include "interpose/file/registry.h"

struct sibling_fence {
    const struct footprint *footprint;
    bool refreshes; /* a watched handle has no descriptor of its own for that */
    struct error *error;
};

/* Only this process's other handle knows what that open has pending on other nodes. */
static int fence_sibling(struct handle *other, void *context)
{
    struct sibling_fence *fence = context;
    if (drain_wait_others(other, fence->footprint, fence->error) < 0)
        return -1;
    return fence->refreshes ? refresh_before_read(other, fence->footprint->bounds, fence->error)
                            : 0;
}

static int fence_exactly(struct handle *handle, const struct footprint *footprint,
                         struct error *error)
{
    if (handle->state != HANDLE_STAGED) {
        struct sibling_fence context = {footprint, handle->state == HANDLE_WATCHED, error};
        if (registry_staged_on_several_nodes() > 0 &&
            registry_each(handle, fence_sibling, &context) < 0)
            return -1;
        return drain_wait_node(handle, footprint->bounds, error);
    }
    const struct pending_map *map = handle->team.nodes > 1 ? &handle->nodes.map : NULL;
    if (drain_wait_others(handle, footprint, error) < 0)
        return -1;
    return fence_rule_own_node(handle_board(handle), map, footprint)
               ? drain_wait_node(handle, footprint->bounds, error)
               : 0;
}

/* A read that only pending bytes bring within the file waits as if it reached all the way. */
static const struct footprint *reach_of_read(const struct handle *handle,
                                             const struct footprint *read, struct footprint *longer)
{
    struct stat status;
    bool in_doubt = handle->state == HANDLE_STAGED
                        ? fence_rule_needs_size(handle_board(handle), &handle->nodes.map,
                                                handle->team.node, read->bounds)
                        : read->bytes > 0;
    if (!in_doubt || (fstat(handle->file.fd, &status) == 0 && status.st_size >= read->bounds.end))
        return read;
    *longer = footprint_of_range((struct range){read->bounds.start, INT64_MAX});
    return longer;
}

int fence(struct handle *handle, const struct footprint *footprint, bool reading,
          struct error *error)
{
    struct footprint longer;
    return fence_exactly(handle, reading ? reach_of_read(handle, footprint, &longer) : footprint,
                         error);
}

bool fence_would_drain(const struct handle *handle, const struct footprint *read)
{
    struct footprint longer;
    const struct board *board = handle_board(handle);
    const struct pending_map *map = handle->team.nodes > 1 ? &handle->nodes.map : NULL;
    return fence_rule_own_node(board, map, read) ||
           (board_pending_end(board) > read->bounds.start &&
            fence_rule_own_node(board, map, reach_of_read(handle, read, &longer)));
}

int fence_range(struct handle *handle, struct range range, struct error *error)
{
    struct footprint footprint = footprint_of_range(range);
    return fence_exactly(handle, &footprint, error);
}

int fence_all_nodes(struct handle *handle, struct error *error)
{
    struct link *link = &handle->staging.link;
    int64_t began_ns = now_ns();
    if (INVARIANT(handle_stages_on_several_nodes(handle), error) < 0)
        return -1;
    error->code = 0;
    waiting_begin(&handle->waiting, "a fence", true);
    if (handle->team.node_rank == 0 && board_overlaps(link->board, WHOLE_FILE))
        (void)link_request(link, MESSAGE_FENCE, 0, error);
    int result = team_agree(&handle->team, error);
    waiting_end(&handle->waiting);
    drain_wait_count(handle, began_ns);
    /* It counts once for the team. */
    handle->tally.sums.fences -= handle->team.rank != 0;
    if (result == 0)
        pending_mark_all(&handle->nodes.map, link->slot->logged_call);
    return result;
}

int fence_together(struct handle *handle, const struct footprint *footprint, bool reading,
                   struct error *error)
{
    struct team *team = &handle->team;
    if (handle->state != HANDLE_STAGED) {
        team_barrier(team);
    } else if (team->nodes == 1) {
        staging_barrier(&handle->staging, team);
    } else {
        struct footprint longer;
        const struct footprint *reach =
            reading ? reach_of_read(handle, footprint, &longer) : footprint;
        if (team_any(team, fence_rule_other_nodes(&handle->nodes.map, team->node, reach, NULL)) &&
            fence_all_nodes(handle, error) < 0)
            return -1;
    }
    return fence(handle, footprint, reading, error);
}
