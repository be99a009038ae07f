#include "interpose/file/drain_wait.h"

#include "interpose/file/await_ledger.h"
#include "interpose/file/daemons.h"

#include <errno.h>
#include <stdlib.h>

void drain_wait_count(struct handle *handle, int64_t began_ns)
{
    int64_t now = now_ns();
    uint32_t staging = STOP_NONE;
    handle->tally.sums.fences++;
    handle->tally.times.fence_ns += now - began_ns;
    if (fence_cost_add(&handle->fence_cost, handle->settings.fence_limit, began_ns, now) &&
        atomic_compare_exchange_strong(&handle_board(handle)->stopped, &staging, STOP_FENCES))
        say(SAY_INFO, "%s: its small writes now go directly, because they are read back at once",
            handle->file.path);
}

int drain_wait_node(struct handle *handle, struct range range, struct error *error)
{
    if (handle->state != HANDLE_STAGED)
        return daemons_fence(&handle->waiting, &handle->unseen_spool, range, NULL, error);
    if (!board_overlaps(handle_board(handle), range))
        return 0;
    int64_t began_ns = now_ns();
    waiting_begin(&handle->waiting, "a fence", false);
    int result = link_request(&handle->staging.link, MESSAGE_FENCE, 0, error);
    waiting_end(&handle->waiting);
    drain_wait_count(handle, began_ns);
    return result;
}

static int await_nodes(struct handle *handle, struct ledger_wait *wait, struct error *error)
{
    const struct pfs_file *file = &handle->file;
    wait->location = &file->ledger;
    wait->open_id = file->open_id;
    wait->timeout_ms = file->timeout_ms;
    int64_t began_ns = now_ns();
    /* Another thread may be closing the file. */
    if (await_ledger(wait, &handle->team, file->path, "a fence", error) == LEDGER_GONE &&
        handle->staging.link.slot->state == SLOT_OPEN)
        error_set(error, EIO, "its ledger was removed while it is open");
    if (wait->rings > 0)
        drain_wait_count(handle, began_ns);
    return error->code ? error_wrap(error, "cannot get at bytes that other nodes hold") : 0;
}

typedef bool map_rule(const struct pending_map *map, uint32_t node,
                      const struct footprint *footprint, uint64_t *calls);

static int await_pages(struct handle *handle, map_rule *rule, uint32_t except,
                       const struct footprint *footprint, struct error *error)
{
    struct pending_map *map = &handle->nodes.map;
    if (!rule(map, except, footprint, NULL))
        return 0;
    uint64_t *calls = calloc(map->nodes, sizeof *calls);
    if (!calls)
        return error_set(error, ENOMEM, "out of memory");
    rule(map, except, footprint, calls);
    int result =
        await_nodes(handle, &(struct ledger_wait){.goal = GOAL_CALLS, .calls = calls}, error);
    for (uint32_t node = 0; result == 0 && node < map->nodes; node++)
        pending_mark(map, node, calls[node]);
    pending_prune(map);
    free(calls);
    return result;
}

int drain_wait_mapped(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    return await_pages(handle, fence_rule_other_nodes, handle->team.node, footprint, error);
}

struct obstacle {
    struct leasing *leasing;
    const struct footprint *footprint;
};

static bool is_gone(void *context)
{
    const struct obstacle *obstacle = context;
    return !leasing_meets_others(obstacle->leasing, obstacle->footprint);
}

/* A node that goes on writing keeps its leases, but what it had when the wait began is all that
 * this access can be ordered after. */
int drain_wait_leased(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    struct obstacle obstacle = {&handle->leasing, footprint};
    struct ledger_wait wait = {.goal = GOAL_SETTLED, .is_needless = is_gone, .context = &obstacle};
    return await_nodes(handle, &wait, error);
}

static int await_any_lease(struct handle *handle, const struct footprint *footprint,
                           struct error *error)
{
    return leasing_meets_others(&handle->leasing, footprint)
               ? drain_wait_leased(handle, footprint, error)
               : 0;
}

int drain_wait_others(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    return drain_wait_mapped(handle, footprint, error) < 0
               ? -1
               : await_any_lease(handle, footprint, error);
}

int drain_wait_elsewhere(struct handle *handle, const struct footprint *footprint,
                         struct error *error)
{
    return await_pages(handle, fence_rule_elsewhere, handle->team.node, footprint, error) < 0
               ? -1
               : await_any_lease(handle, footprint, error);
}

int drain_wait_ledger(struct handle *handle, struct error *error)
{
    struct footprint all = footprint_of_range(WHOLE_FILE);
    return await_pages(handle, fence_rule_other_nodes, PENDING_NOBODY, &all, error);
}
