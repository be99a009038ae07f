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

/* Only this process's other handle knows what that open has pending on other nodes. An access with
 * no end may be a resize, after which they must not count this node's bytes in the size. */
static int fence_sibling(struct handle *other, void *context)
{
    struct sibling_fence *fence = context;
    if ((fence->footprint->bounds.end == INT64_MAX &&
         drain_wait_ledger(other, fence->footprint, fence->error) < 0) ||
        drain_wait_others(other, fence->footprint, fence->error) < 0)
        return -1;
    return fence->refreshes ? refresh_before_read(other, fence->footprint->bounds, fence->error)
                            : 0;
}

int fence_found(struct handle *handle, const struct footprint *footprint,
                struct lease_finding found, struct error *error)
{
    const struct pending_map *map = handle->team.nodes > 1 ? &handle->nodes.map : NULL;
    if (drain_wait_mapped(handle, footprint, error) < 0 ||
        (found.others && drain_wait_leased(handle, footprint, error) < 0))
        return -1;
    return found.own || fence_rule_own_node(handle_board(handle), map, footprint)
               ? drain_wait_node(handle, footprint->bounds, error)
               : 0;
}

static int fence_exactly(struct handle *handle, const struct footprint *footprint,
                         struct error *error)
{
    if (handle->state == HANDLE_STAGED)
        return fence_found(handle, footprint, leasing_find(&handle->leasing, footprint), error);
    struct sibling_fence context = {footprint, handle->state == HANDLE_WATCHED, error};
    if (registry_staged_on_several_nodes() > 0 &&
        registry_each(handle, fence_sibling, &context) < 0)
        return -1;
    return drain_wait_node(handle, footprint->bounds, error);
}

/* A read that only pending bytes bring within the file waits as if it reached all the way. `leased`
 * says that other nodes may have such bytes, of which the map knows nothing. */
static const struct footprint *reach_of_read(const struct handle *handle,
                                             const struct footprint *read, bool leased,
                                             struct footprint *longer)
{
    struct stat status;
    bool in_doubt =
        handle->state == HANDLE_STAGED && !leased
            ? fence_rule_needs_size(handle_board(handle), &handle->nodes.map, read->bounds)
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
    if (reading)
        footprint = reach_of_read(handle, footprint, leasing_is_about(&handle->leasing), &longer);
    return fence_exactly(handle, footprint, error);
}

static bool may_be_here(const struct handle *handle, const struct footprint *footprint)
{
    const struct board *board = handle_board(handle);
    return fence_rule_own_node(board, handle->team.nodes > 1 ? &handle->nodes.map : NULL,
                               footprint) ||
           ranges_overlap(board_leased(board), footprint->bounds);
}

bool fence_would_drain(const struct handle *handle, const struct footprint *read)
{
    struct footprint longer;
    return may_be_here(handle, read) ||
           (board_pending_end(handle_board(handle)) > read->bounds.start &&
            may_be_here(handle, reach_of_read(handle, read, false, &longer)));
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

/* Each rank looks at its own node's board after its own writes, so one vote covers them all. */
static int fence_across_nodes(struct handle *handle, const struct footprint *footprint,
                              bool reading, bool is_common, struct error *error)
{
    struct team *team = &handle->team;
    struct footprint longer;
    const struct footprint *reach =
        reading ? reach_of_read(handle, footprint, false, &longer) : footprint;
    int64_t votes[] = {fence_rule_mapped(&handle->nodes.map, reach, NOT_IN_OWN_PLACE, NULL),
                       board_leased(handle_board(handle)).end > 0};
    uint8_t sightings = leasing_sightings(&handle->leasing);
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    bool drains = votes[0], leased = votes[1];
    leasing_note_sighting(&handle->leasing, sightings, leased);
    if (reading)
        reach = reach_of_read(handle, footprint, leased && !drains, &longer);
    struct lease_finding found = {
        .own = leased && ranges_overlap(board_leased(handle_board(handle)), reach->bounds)};
    if (leased && !drains && !is_common) {
        found = leasing_find(&handle->leasing, reach);
        drains = team_any(team, found.others);
    }
    if (drains && fence_all_nodes(handle, error) < 0)
        return -1;
    return fence_found(handle, reach, (struct lease_finding){.own = found.own && !drains}, error);
}

static int fence_team(struct handle *handle, const struct footprint *footprint, bool reading,
                      bool is_common, struct error *error)
{
    if (handle_stages_on_several_nodes(handle))
        return fence_across_nodes(handle, footprint, reading, is_common, error);
    if (handle->state == HANDLE_STAGED)
        staging_barrier(&handle->staging, &handle->team);
    else
        team_barrier(&handle->team);
    return fence(handle, footprint, reading, error);
}

int fence_together(struct handle *handle, const struct footprint *footprint, bool reading,
                   struct error *error)
{
    return fence_team(handle, footprint, reading, false, error);
}

int fence_common_range(struct handle *handle, struct range range, struct error *error)
{
    struct footprint footprint = footprint_of_range(range);
    return fence_team(handle, &footprint, false, true, error);
}
