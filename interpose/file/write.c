#include "interpose/file/write.h"

#include "interpose/file/drain_wait.h"
#include "interpose/file/fence.h"

#include <errno.h>

static struct unwritten all_of(const struct parcel *parcel)
{
    return (struct unwritten){parcel->runs, parcel->count, 0, parcel->bytes};
}

static int write_to_file(struct handle *handle, struct unwritten rest, enum reason reason,
                         struct error *error)
{
    return direct_write(&handle->direct, &handle->file, handle_board(handle), rest,
                        &handle->tally.sums.direct[reason], error);
}

int write_to_log(struct handle *handle, const struct parcel *parcel, struct error *error)
{
    struct unwritten rest = all_of(parcel);
    if (INVARIANT(handle->state == HANDLE_STAGED, error) < 0)
        return -1;
    int refusal = staging_append(&handle->staging, &rest, &handle->tally.sums.staged_bytes);
    if (rest.count == 0)
        return 0;
    /* Not what was just logged: a fence for that could fail for no reason. */
    struct range bounds = parcel_bounds(&(struct parcel){rest.runs, rest.count, NULL});
    if (rest.count == 1)
        bounds.start = run_offset_of(rest.runs, rest.into);
    if (drain_wait_node(handle, bounds, error) < 0)
        return -1;
    return write_to_file(handle, rest, refusal == ENOSPC ? REASON_full : REASON_unusable, error);
}

int write_stream(struct handle *handle, struct stream *stream, enum reason reason,
                 struct error *error)
{
    for (struct parcel parcel; stream_next(stream, &parcel);) {
        mark_count(&handle->mark, &parcel);
        if ((reason == REASON_NONE ? write_to_log(handle, &parcel, error)
                                   : write_to_file(handle, all_of(&parcel), reason, error)) < 0) {
            handle->mark.spoiled = true;
            return -1;
        }
    }
    return 0;
}

int write_independent(struct handle *handle, struct stream *stream,
                      const struct footprint *footprint, struct error *error)
{
    struct board *board = handle_board(handle);
    bool several_nodes = handle->team.nodes > 1;
    enum reason reason =
        handle->state != HANDLE_STAGED
            ? handle->reason
            : route_independent(board->stopped, handle->settings.independent, several_nodes,
                                footprint->bytes, footprint->pieces);
    if (reason != REASON_NONE && fence(handle, footprint, false, error) < 0)
        return -1;
    if (reason == REASON_NONE && several_nodes) {
        if (drain_wait_others(handle, footprint, error) < 0)
            return -1;
        board->unmapped = true;
    }
    return write_stream(handle, stream, reason, error);
}
