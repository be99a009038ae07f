#include "interpose/file/write.h"

#include "common/base/sys.h"
#include "interpose/file/collective.h"
#include "interpose/file/mark.h"
#include "interpose/file/writer.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* A write this large, or in this many pieces, gains from the log even if a fence follows. */
enum { ALWAYS_STAGED_BYTES = 16 * 1024 * 1024, ALWAYS_STAGED_PIECES = 16 };

void write_touch(struct handle *handle)
{
    handle->dirty = true;
    if (handle->link.board)
        board_touch(handle->link.board);
}

int write_flush(struct handle *handle, struct error *error)
{
    /* The kernel reports a failed write-back only once, but its bytes stay lost. */
    if (handle->dirty && fdatasync(handle->target) < 0 && !handle->flush_failure)
        handle->flush_failure = errno;
    handle->dirty = false;
    errno = handle->flush_failure;
    return errno ? error_system(error, "cannot flush what was written directly") : 0;
}

void write_explain(struct handle *handle)
{
    struct stat status;
    uint64_t touches = handle->link.board->touches;
    if (fstat(handle->target, &status) < 0)
        return;
    board_explain(handle->link.board, touches, timespec_ns(status.st_mtim));
    if (handle->link.board->size > status.st_size)
        handle->link.board->size = status.st_size;
}

/* Exact extents: MPI's strided writes would rewrite the holes, where drains may be landing. */
static int write_direct(struct handle *handle, const struct parcel *parcel,
                        struct parcel_cursor cursor, enum reason reason, struct error *error)
{
    int result = 0;
    for (; result == 0 && cursor.run < parcel->count; cursor.run++, cursor.into = 0) {
        const struct run *run = &parcel->runs[cursor.run];
        write_touch(handle);
        while (result == 0 && cursor.into < run_bytes(run)) {
            int64_t size = run->length - cursor.into % run->length;
            result = sys_write_at(handle->target, cursor.bytes, (size_t)size,
                                  run_offset_of(run, cursor.into));
            cursor.into += size;
            cursor.bytes += size;
            handle->tally.sums.direct[reason] += result == 0 ? size : 0;
        }
        if (result == 0)
            handle->seen_size = MAX(handle->seen_size, run_end(run));
    }
    write_touch(handle);
    return result < 0 ? error_system(error, "cannot write") : 0;
}

int write_staged(struct handle *handle, const struct parcel *parcel, struct error *error)
{
    struct parcel_cursor cursor = {.bytes = parcel->bytes};
    struct error cause;
    if (writer_append(handle, parcel, &cursor, &cause) == 0)
        return 0;
    if (*cause.text && !atomic_exchange(&handle->link.board->warned, true))
        say_once(SAY_WARN, "writing directly until that changes: %s (%s)", cause.text,
                 handle->link.client.place.path);
    /* Not what was just logged: a fence for that could fail for no reason. */
    struct parcel rest = {parcel->runs + cursor.run, parcel->count - cursor.run, NULL};
    struct range bounds = parcel_bounds(&rest);
    if (rest.count == 1)
        bounds.start = run_offset_of(rest.runs, cursor.into);
    if (fence_node(handle, bounds, error) < 0)
        return -1;
    return write_direct(handle, parcel, cursor,
                        cause.code == ENOSPC ? REASON_full : REASON_unusable, error);
}

int write_stream(struct handle *handle, struct stream *stream, enum reason reason,
                 struct error *error)
{
    for (struct parcel parcel; stream_next(stream, &parcel);) {
        if (handle->marked)
            mark_count(handle, &parcel);
        struct parcel_cursor start = {.bytes = parcel.bytes};
        if ((reason == REASON_NONE ? write_staged(handle, &parcel, error)
                                   : write_direct(handle, &parcel, start, reason, error)) < 0)
            return -1;
    }
    return 0;
}

enum reason write_stop_reason(enum stop_reason stop, int64_t bytes, int64_t pieces)
{
    if (stop == STOP_NONE)
        return REASON_NONE;
    if (stop != STOP_FENCES)
        return stop == STOP_SHARED ? REASON_shared : REASON_disabled;
    return bytes < ALWAYS_STAGED_BYTES && pieces <= ALWAYS_STAGED_PIECES ? REASON_fences
                                                                         : REASON_NONE;
}

static enum reason reason_for(const struct handle *handle, const struct footprint *footprint)
{
    if (handle->kind != HANDLE_STAGED)
        return handle->reason;
    return write_stop_reason(handle->link.board->stopped, footprint->bytes, footprint->pieces);
}

int write_independent(struct handle *handle, struct stream *stream,
                      const struct footprint *footprint, struct error *error)
{
    enum independent_mode mode = handle->settings.independent;
    bool spread = handle_is_spread(handle);
    enum reason reason = reason_for(handle, footprint);
    bool large = footprint->bytes >= SPREAD_LARGE_PIECE;
    if (reason == REASON_NONE &&
        (mode == INDEPENDENT_DIRECT || (spread && (mode == INDEPENDENT_AUTO || !large))))
        reason = REASON_independent;

    if (reason != REASON_NONE && fence(handle, footprint, false, error) < 0)
        return -1;
    if (reason == REASON_NONE && spread) {
        if (fence_other_nodes(handle, footprint, error) < 0)
            return -1;
        handle->link.board->strays = true;
    }
    return write_stream(handle, stream, reason, error);
}

int write_collective(struct handle *handle, struct stream *stream,
                     const struct footprint *footprint, struct error *error)
{
    if (handle->kind != HANDLE_STAGED) {
        int result = fence_together(handle, footprint, false, error);
        if (result == 0)
            result = write_stream(handle, stream, handle->reason, error);
        team_barrier(&handle->team);
        return result;
    }
    /* Background drains wait for all ranks' pieces, so that they can merge them. */
    struct slot *slot = handle->link.slot;
    bool fine = footprint->bytes < footprint->pieces * SPREAD_LARGE_PIECE || handle->team.nodes > 1;
    if (fine && handle->team.size > 1)
        atomic_store_explicit(&slot->hold, handle->link.board->order + 1, memory_order_relaxed);
    int result = 0;
    if (handle->team.nodes > 1) {
        result = spread_write(handle, stream, footprint, error);
    } else {
        fence_order_node(handle);
        enum reason reason = reason_for(handle, footprint);
        if (reason != REASON_NONE)
            result = fence_node(handle, footprint->bounds, error);
        if (result == 0)
            result = write_stream(handle, stream, reason, error);
    }
    atomic_store_explicit(&slot->hold, 0, memory_order_release);
    /* ROMIO's two-phase writes end in step, and programs come to rely on that. */
    fence_order_node(handle);
    return result;
}
