#include "interpose/file/fence.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/file/daemons.h"
#include "interpose/file/link.h"
#include "interpose/file/waiting.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct footprint footprint_of_range(struct range range)
{
    struct footprint footprint = {.bounds = range, .bytes = range.end - range.start, .pieces = 1};
    if (footprint.bytes > 0)
        span_set_add(&footprint.spans, run_of_range(range.start, range.end), 0);
    return footprint;
}

/* Staging stops paying once the job spends most of its time in fences. */
static void count_fence(struct handle *handle, int64_t began_ns)
{
    int64_t now = now_ns();
    handle->tally.sums.fences++;
    handle->tally.times.fence_ns += now - began_ns;
    if (handle->fences.count++ == 0) {
        handle->fences.since_ns = began_ns;
        handle->fences.waited_ns = 0;
    }
    handle->fences.waited_ns += now - began_ns;
    if (handle->fences.count < handle->settings.fence_limit || !handle->settings.fence_limit)
        return;
    handle->fences.count = 0;
    uint32_t staging = STOP_NONE;
    if (2 * handle->fences.waited_ns > now - handle->fences.since_ns &&
        atomic_compare_exchange_strong(&handle->link.board->stopped, &staging, STOP_FENCES))
        say(SAY_INFO, "%s: its small writes now go directly, because they are read back at once",
            handle->path);
}

int fence_node(struct handle *handle, struct range range, struct error *error)
{
    if (handle->kind != HANDLE_STAGED)
        return watch_fence(handle, range, NULL, error);
    if (!board_overlaps(handle->link.board, range))
        return 0;
    int64_t began_ns = now_ns();
    waiting_begin(handle, "a fence", false);
    int result = link_request(handle, MESSAGE_FENCE, 0, error);
    waiting_end(handle);
    count_fence(handle, began_ns);
    return result;
}

static bool map_overlaps(const struct handle *handle, const struct footprint *footprint,
                         uint32_t except, uint64_t *calls)
{
    bool found = false;
    for (int i = 0; i < footprint->spans.count; i++)
        found |= pending_overlaps(&handle->map, &footprint->spans.span[i].run, except, calls);
    return found;
}

static bool others_overlap(const struct handle *handle, const struct footprint *footprint,
                           uint64_t *calls)
{
    return map_overlaps(handle, footprint, handle->team.node, calls);
}

int fence_other_nodes(struct handle *handle, const struct footprint *footprint, struct error *error)
{
    if (handle->map.empty || !others_overlap(handle, footprint, NULL))
        return 0;
    uint64_t *calls = calloc(handle->team.nodes, sizeof *calls);
    if (!calls)
        return error_set(error, ENOMEM, "out of memory");
    others_overlap(handle, footprint, calls);
    struct ledger_wait wait = {.location = &handle->location,
                               .goal = GOAL_CALLS,
                               .open_id = handle->open_id,
                               .calls = calls,
                               .timeout_ms = handle->settings.timeout_ms};
    int64_t began_ns = now_ns();
    if (waiting_on_ledger(&wait, &handle->team, handle->path, "a fence", error) == LEDGER_GONE)
        error_set(error, EIO, "its ledger was removed while it is open");
    for (uint32_t node = 0; !error->code && node < handle->team.nodes; node++)
        pending_mark(&handle->map, node, calls[node]);
    pending_prune(&handle->map);
    free(calls);
    if (wait.rings > 0)
        count_fence(handle, began_ns);
    return error->code ? error_wrap(error, "cannot get at bytes that other nodes hold") : 0;
}

struct sibling_fence {
    const struct footprint *footprint;
    bool for_size; /* a watched handle has no descriptor of its own for that */
    struct error *error;
};

static int fence_sibling(struct handle *other, void *context)
{
    struct sibling_fence *fence = context;
    if (fence_other_nodes(other, fence->footprint, fence->error) < 0)
        return -1;
    return fence->for_size ? fence_for_size(other, fence->footprint->bounds.end, fence->error) : 0;
}

/* Only this process's other handle knows what that open has pending on other nodes. */
static int fence_exactly(struct handle *handle, const struct footprint *footprint,
                         struct error *error)
{
    struct sibling_fence context = {footprint, handle->kind == HANDLE_WATCHED, error};
    if (handle->kind != HANDLE_STAGED && handles_spread() > 0 &&
        handle_each(handle, fence_sibling, &context) < 0)
        return -1;
    if (fence_other_nodes(handle, footprint, error) < 0)
        return -1;
    /* The board has only the bounds of each log, but the map knows of the gaps where formats such
     * as HDF5 put their metadata. */
    if (handle_is_spread(handle) && !handle->link.board->strays &&
        !map_overlaps(handle, footprint, PENDING_NOBODY, NULL))
        return 0;
    return fence_node(handle, footprint->bounds, error);
}

/* A read below pending bytes, but past the present end, must find zeros and not the end. Then it
 * has to wait as if it reached all the way. */
static const struct footprint *reach_of_read(struct handle *handle, const struct footprint *read,
                                             struct footprint *longer)
{
    struct stat status;
    bool beyond = handle->kind != HANDLE_STAGED ||
                  board_pending_end(handle->link.board) > read->bounds.start ||
                  pending_end(&handle->map, handle->team.node) > read->bounds.start;
    if (!beyond || read->bytes == 0 ||
        (fstat(handle->target, &status) == 0 && status.st_size >= read->bounds.end))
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

int fence_range(struct handle *handle, struct range range, struct error *error)
{
    struct footprint footprint = footprint_of_range(range);
    return fence(handle, &footprint, false, error);
}

/* A mount cuts a read short at the size that it has cached, which may date from the middle of
 * another node's drain. FUSE also drops the server's answer while a write is in flight on the same
 * mount. */
int fence_for_size(struct handle *handle, int64_t end, struct error *error)
{
    if (end <= handle->seen_size || (handle->kind == HANDLE_STAGED &&
                                     (handle->team.nodes == 1 || end <= handle->link.board->size)))
        return 0;
    struct statfs system;
    if (!handle->file_system && fstatfs(handle->target, &system) == 0)
        handle->file_system = system.f_type;
    if (handle->file_system == FUSE_SUPER_MAGIC && fence_node(handle, WHOLE_FILE, error) < 0)
        return -1;
    int64_t size = sys_fresh_size(handle->target);
    handle->seen_size = MAX(size, 0);
    return 0;
}

static bool mark_drained(void *map, uint32_t node, const struct ledger_page *page)
{
    pending_mark(map, node, page->drained_call);
    return false;
}

/* A resize through another handle may have cut off what the map still lists. That handle first
 * waited for the ledger to show those bytes drained. */
static void glance_at_ledger(struct handle *handle)
{
    struct ledger ledger;
    struct error ignored;
    if (ledger_open(&handle->location, &ledger, &ignored) < 0)
        return;
    if (ledger.header.open_id == handle->open_id)
        (void)ledger_find_page(&ledger, 0, handle->map.nodes, mark_drained, &handle->map, &ignored);
    ledger_close(&ledger);
    pending_prune(&handle->map);
}

static int raise_to_pending(struct handle *handle, void *context)
{
    int64_t *end = context;

    if (!handle->map.empty)
        glance_at_ledger(handle);
    *end = MAX(*end, pending_end(&handle->map, handle->team.node));
    int64_t on_node = board_pending_end(handle->link.board);
    *end = MAX(*end, on_node);
    return 0;
}

int fence_free_size(struct handle *handle, MPI_Offset *size)
{
    int64_t end = 0;
    struct error error;
    if (handle->kind == HANDLE_STAGED)
        raise_to_pending(handle, &end);
    else if (handle_each(handle, raise_to_pending, &end) < 0 ||
             watch_fence(handle, (struct range){0, 0}, &end, &error) < 0)
        return handle_fail(handle, &error);
    int64_t stored = handle->target < 0 ? 0 : sys_fresh_size(handle->target);
    if (stored < 0) {
        error_system(&error, "cannot get its size");
        return handle_fail(handle, &error);
    }
    *size = MAX(end, stored);
    return MPI_SUCCESS;
}

/* The ranks meet on the board, which costs a fraction of MPI's barrier. */
void fence_order_node(struct handle *handle)
{
    struct team *team = &handle->team;
    if (team->node_size == 1)
        return;
    _Atomic uint64_t *arrivals = &handle->link.board->slot[handle->link.leader].arrivals;
    uint64_t all = ++handle->barriers * (uint64_t)team->node_size;
    struct patience patience = {0};
    for (uint64_t arrived = ++*arrivals; arrived < all; arrived = *arrivals)
        team_pause(team, &patience);
}

int fence_all_nodes(struct handle *handle, struct error *error)
{
    int64_t began_ns = now_ns();
    error->code = 0;
    waiting_begin(handle, "a fence", true);
    if (handle->team.node_rank == 0 && board_overlaps(handle->link.board, WHOLE_FILE))
        (void)link_request(handle, MESSAGE_FENCE, 0, error);
    int result = team_agree(&handle->team, error);
    waiting_end(handle);
    count_fence(handle, began_ns);
    /* It counts once for the team. */
    handle->tally.sums.fences -= handle->team.rank != 0;
    for (uint32_t node = 0; result == 0 && node < handle->team.nodes; node++)
        pending_mark(&handle->map, node, handle->link.slot->logged_call);
    pending_prune(&handle->map);
    return result;
}

int fence_together(struct handle *handle, const struct footprint *footprint, bool reading,
                   struct error *error)
{
    if (!handle_is_spread(handle)) {
        if (handle->kind == HANDLE_STAGED)
            fence_order_node(handle);
        else
            team_barrier(&handle->team);
        return fence(handle, footprint, reading, error);
    }
    struct footprint longer;
    const struct footprint *reach = reading ? reach_of_read(handle, footprint, &longer) : footprint;
    bool overlap = team_any(&handle->team, others_overlap(handle, reach, NULL));

    if (overlap && fence_all_nodes(handle, error) < 0)
        return -1;
    return fence(handle, footprint, reading, error);
}
