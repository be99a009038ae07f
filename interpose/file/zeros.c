#include "interpose/file/zeros.h"

#include "common/base/sys.h"

/* Fewer drain as fast as the ranks can ask for the size. */
enum { FEWEST_BYTES = 1024 * 1024 };

/* The file is left with a hole, where the program may have meant to reserve space. So this is only
 * for one that closes early, and has already chosen to hear late of a full file system. */
bool zeros_may_skip(const struct handle *handle, const struct stream *stream,
                    const struct footprint *footprint)
{
    return handle->settings.close != CLOSE_WAIT && !handle->mark.set &&
           (footprint->bytes == 0 || footprint->bounds.start >= handle->file.known_size) &&
           stream_is_zeros(stream);
}

/* Only its own node knows of bytes that a mount holds back. */
static int64_t size_on_node(const struct handle *handle)
{
    board_note_change(handle_board(handle), CHANGE_GOES_ON); /* so that the drain gives way */
    int64_t pending = board_pending_end(handle_board(handle));
    int64_t stored = sys_fresh_size(handle->file.fd);
    return stored < 0 ? INT64_MAX : MAX(pending, stored);
}

int zeros_skip(struct handle *handle, const struct footprint *footprint, int64_t total_bytes,
               struct error *error)
{
    struct team *team = &handle->team;
    if (total_bytes < FEWEST_BYTES)
        return 0;
    int64_t votes[] = {team->node_rank == 0 ? size_on_node(handle) : 0,
                       footprint->bytes ? -footprint->bounds.start : -INT64_MAX,
                       footprint->bytes ? footprint->bounds.end : 0};
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    int64_t size = votes[0], start = -votes[1], end = votes[2];
    if (start < size)
        return 0;
    if (team->rank != 0 ||
        direct_grow(&handle->direct, &handle->file, handle_board(handle), end, 0, error) == 0)
        error->code = 0;
    if (team_agree(team, error) < 0)
        return -1;
    handle->tally.sums.skipped_zeros += footprint->bytes;
    return 1;
}
