/* A read goes a window at a time. The logs give what they have, and the target is asked only for
 * the rest. Whatever is amiss leaves the read to MPI, after a fence that reports any fault: a
 * damaged log, a spool that this process cannot see, a target that cannot be read. */
#include "interpose/file/read.h"

#include "common/base/sys.h"
#include "interpose/file/drain_wait.h"
#include "interpose/file/fence.h"
#include "interpose/file/refresh.h"
#include "interpose/file/size.h"

#include <string.h>

enum {
    /* A request more costs about as much as reading so many bytes that nobody wants. */
    WIDEST_GAP = 64 * 1024,
    MOST_TRIES = 8,
};

static bool drains_for_size(struct handle *handle, int64_t end)
{
    return refresh_would_drain(handle, end) && board_overlaps(handle_board(handle), WHOLE_FILE);
}

/* Only the size tells whether other nodes' leased bytes bring such a read within the file. */
static bool may_end_in_leases(struct handle *handle, int64_t end)
{
    return end > MAX(handle->file.known_size, handle_board(handle)->size) &&
           leasing_is_about(&handle->leasing);
}

bool read_meets_logs(struct handle *handle, const struct footprint *footprint)
{
    int64_t end = footprint->bounds.end;
    return footprint->bytes > 0 &&
           (drains_for_size(handle, end) || fence_would_drain(handle, footprint) ||
            may_end_in_leases(handle, end));
}

/* MPI's collective is better at fine pieces, so they leave it only for bytes that may be pending.
 * If a rank needs another node's, all nodes drain anyway. */
bool read_together_meets_logs(struct handle *handle, const struct footprint *footprint)
{
    struct team *team = &handle->team;
    staging_barrier(&handle->staging, team);
    int64_t votes[] = {
        fence_rule_mapped(&handle->nodes.map, footprint, ELSEWHERE, NULL),
        footprint->bytes > 0 && fence_would_drain(handle, footprint),
        drains_for_size(handle, INT64_MAX),
        footprint_is_fine(footprint),
    };
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    bool elsewhere = votes[0], here = votes[1], for_size = votes[2], fine = votes[3];
    return !elsewhere && (here || (for_size && !fine));
}

/* Fills in what is still wanted. Lowers `*end` to the end of the file. */
static bool read_rest(struct handle *handle, const struct wanted *wanted, char *image, int64_t *end)
{
    for (struct range next = {0, wanted->range.start};
         (next = wanted_next(wanted, next.end, WIDEST_GAP)).end > 0;) {
        char *bytes = image + (next.start - wanted->range.start);
        MPI_Offset size = board_pending_end(handle_board(handle));
        refresh_pages(handle, next);
        int64_t got = pfs_file_read(&handle->file, next, bytes, handle->multi_node);
        int64_t reached = next.start + got;
        if (got < 0)
            return false;
        if (reached == next.end)
            continue;
        if (size < next.end && size_with_pending(handle, &size) != MPI_SUCCESS)
            return false;
        size = MAX(size, reached);
        memset(bytes + got, 0, (size_t)(MIN(size, next.end) - reached));
        if (size < next.end) {
            *end = size;
            break;
        }
    }
    return true;
}

static void want(struct wanted *wanted, const struct stream *stream, struct stream_window window)
{
    struct layout_cursor cursor = stream->file;
    wanted_start(wanted, window.range);
    for (int64_t left = window.bytes; left > 0;) {
        struct run run = layout_next(&cursor, left);
        wanted_add(wanted, &run);
        left -= run_bytes(&run);
    }
}

static bool read_window(struct handle *handle, const struct stream *stream,
                        struct stream_window window, char *image, int64_t *end)
{
    struct reader *reader = handle->staging.reader;
    struct wanted *wanted = &handle->canvas->wanted;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        want(wanted, stream, window);
        *end = window.range.end;
        if (reader_plan(reader, wanted)) {
            if (!read_rest(handle, wanted, image, end))
                return false;
            if (reader_paint(reader, window.range, image)) {
                handle->tally.sums.read_from_logs += window.bytes - wanted->count;
                return true;
            }
        }
        if (!reader_was_overtaken(reader))
            return false;
    }
    return false;
}

/* At the end of the file, what a read with gaps does and counts depends on the MPI. */
static bool read_windows(struct handle *handle, struct stream *stream, int64_t *bytes)
{
    bool gapless = stream->dense && layout_is_dense(stream->file.layout);
    for (*bytes = 0; stream->left > 0;) {
        struct stream_window window = stream_window(stream, WANTED_WIDEST);
        char *image = gapless ? (char *)stream->dense : handle->canvas->bytes;
        int64_t end;
        if (!read_window(handle, stream, window, image, &end))
            return false;
        if (end < window.range.end) {
            *bytes += end - window.range.start;
            return gapless;
        }
        if (gapless)
            stream_skip(stream, window.bytes);
        else
            stream_copy(stream, window, image, FROM_IMAGE);
        *bytes += window.bytes;
    }
    return true;
}

enum read_outcome read_stream(struct handle *handle, struct stream *stream,
                              const struct footprint *footprint, int64_t *bytes,
                              struct error *error)
{
    struct staging *staging = &handle->staging;
    if (drain_wait_elsewhere(handle, footprint, error) < 0)
        return READ_FAILED;
    if (!staging->reader)
        staging->reader = reader_new(&staging->link);
    if (!staging->reader || !handle_canvas(handle))
        return READ_LEFT_TO_MPI;
    bool done = read_windows(handle, stream, bytes);
    reader_rest(staging->reader);
    return done ? READ_DONE : READ_LEFT_TO_MPI;
}
