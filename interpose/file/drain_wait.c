#include "interpose/file/drain_wait.h"

#include "interpose/file/await_ledger.h"
#include "interpose/file/daemons.h"
#include "interpose/file/turn.h"

#include <errno.h>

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

/* One wait for other nodes. */
struct errand {
    struct handle *handle;
    struct ledger_wait wait;
    bool (*is_over)(struct errand *errand); /* by what is known without the ledger's pages */
    struct ledger_turn *turn;               /* while it has the node's */
    int64_t began_ns;
    bool cut_short; /* by `is_over` */
    const struct footprint *footprint;
};

static struct ledger_turn *turn_of(const struct handle *handle)
{
    return &handle_board(handle)->slot[handle->staging.leader_slot].turn;
}

static bool is_needless(void *context)
{
    struct errand *errand = context;
    if (errand->turn)
        turn_keep(errand->turn, errand->wait.rings > 0);
    return errand->cut_short = errand->is_over(errand);
}

static bool is_whole_side(const struct pending_map *map, enum side side, struct node_calls calls)
{
    struct node_calls all = pending_side(map, side, 0);
    return calls.call && calls.first == all.first && calls.end == all.end;
}

static void tell_node(const struct errand *errand, int64_t looked_ns)
{
    struct ledger_turn *turn = turn_of(errand->handle);
    const struct pending_map *map = &errand->handle->nodes.map;
    const struct node_calls *calls = errand->wait.calls;
    if (!calls)
        atomic_raise(&turn->settled_ns, looked_ns);
    if (calls && is_whole_side(map, SIDE_BELOW, calls[SIDE_BELOW]))
        atomic_raise(&turn->drained[0], (int64_t)calls[SIDE_BELOW].call);
    if (calls && is_whole_side(map, SIDE_ABOVE, calls[SIDE_ABOVE]))
        atomic_raise(&turn->drained[1], (int64_t)calls[SIDE_ABOVE].call);
}

static void watch_ledger(struct errand *errand, struct error *error)
{
    struct handle *handle = errand->handle;
    const struct pfs_file *file = &handle->file;
    struct ledger_wait *wait = &errand->wait;
    wait->location = &file->ledger;
    wait->open_id = file->open_id;
    wait->timeout_ms = file->timeout_ms;
    wait->is_needless = is_needless;
    wait->context = errand;
    int64_t looked_ns = now_ns();
    /* Another thread may be closing the file. */
    if (await_ledger(wait, &handle->team, file->path, "a fence", error) == LEDGER_GONE &&
        handle->staging.link.slot->state == SLOT_OPEN)
        error_set(error, EIO, "its ledger was removed while it is open");
    if (!error->code && !errand->cut_short)
        tell_node(errand, looked_ns);
}

static int await_nodes(struct errand *errand, bool in_turn, struct error *error)
{
    struct handle *handle = errand->handle;
    bool rang = false;
    errand->began_ns = now_ns();
    enum turn_outcome outcome =
        in_turn ? turn_await(turn_of(handle), &handle->team, is_needless, errand, &rang)
                : TURN_REFUSED;
    errand->turn = outcome == TURN_TAKEN ? turn_of(handle) : NULL;
    error->code = 0;
    if (outcome != TURN_NEEDLESS)
        watch_ledger(errand, error);
    if (errand->turn)
        turn_end(errand->turn, error->code != 0);
    if (rang || errand->wait.rings > 0)
        drain_wait_count(handle, errand->began_ns);
    return error->code ? error_wrap(error, "cannot get at bytes that other nodes hold") : 0;
}

static bool calls_are_drained(struct errand *errand)
{
    struct pending_map *map = &errand->handle->nodes.map;
    const struct ledger_turn *turn = turn_of(errand->handle);
    pending_mark(map, pending_side(map, SIDE_BELOW, (uint64_t)turn->drained[0]));
    pending_mark(map, pending_side(map, SIDE_ABOVE, (uint64_t)turn->drained[1]));
    bool drained = true;
    for (int side = 0; side < SIDES; side++)
        drained &= pending_is_drained(map, errand->wait.calls[side]);
    return drained;
}

/* The owners of a few file domains are no concern of the node's other ranks. */
static int await_pages(struct handle *handle, enum pending_where where,
                       const struct footprint *footprint, struct error *error)
{
    struct pending_map *map = &handle->nodes.map;
    struct node_calls needed[SIDES] = {0};
    if (!fence_rule_mapped(map, footprint, where, needed))
        return 0;
    struct errand errand = {.handle = handle,
                            .wait = {.goal = GOAL_CALLS, .calls = needed, .call_rows = SIDES},
                            .is_over = calls_are_drained};
    bool in_turn = is_whole_side(map, SIDE_BELOW, needed[SIDE_BELOW]) ||
                   is_whole_side(map, SIDE_ABOVE, needed[SIDE_ABOVE]);
    int result = calls_are_drained(&errand) ? 0 : await_nodes(&errand, in_turn, error);
    for (int side = 0; result == 0 && side < SIDES; side++)
        pending_mark(map, needed[side]);
    pending_prune(map);
    return result;
}

int drain_wait_mapped(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    return await_pages(handle, NOT_IN_OWN_PLACE, footprint, error);
}

/* A node that goes on writing keeps its leases, but what it had when the wait began is all that
 * this access can be ordered after. */
static bool leases_are_past(struct errand *errand)
{
    return turn_of(errand->handle)->settled_ns > errand->began_ns ||
           !leasing_meets_others(&errand->handle->leasing, errand->footprint);
}

int drain_wait_leased(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    struct errand errand = {.handle = handle,
                            .wait.goal = GOAL_SETTLED,
                            .is_over = leases_are_past,
                            .footprint = footprint};
    return await_nodes(&errand, true, error);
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
    return await_pages(handle, ELSEWHERE, footprint, error) < 0
               ? -1
               : await_any_lease(handle, footprint, error);
}

int drain_wait_ledger(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    return await_pages(handle, ANYWHERE, footprint, error);
}
