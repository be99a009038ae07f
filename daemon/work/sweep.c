/* Sweeps a batch over the target from low offsets to high, one window at a time. A strided piece
 * stays one piece throughout, however many extents it has. */
#include "daemon/work/batch.h"

#include <errno.h>
#include <stdlib.h>

static int compare_starts(const void *a, const void *b, void *context)
{
    const struct piece *pieces = context;
    int64_t first = pieces[*(const uint32_t *)a].run.start;
    int64_t second = pieces[*(const uint32_t *)b].run.start;
    return (first > second) - (first < second);
}

static int compare_ages(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

static int begin(struct batch *batch, struct error *error)
{
    batch->by_start = malloc(batch->count * sizeof *batch->by_start);
    batch->active = calloc(batch->count, sizeof *batch->active);
    if (!batch->by_start || !batch->active)
        return error_set(error, ENOMEM, "out of memory");
    for (uint32_t i = 0; i < batch->count; i++)
        batch->by_start[i] = i;
    qsort_r(batch->by_start, batch->count, sizeof *batch->by_start, compare_starts, batch->pieces);
    return 0;
}

/* Drops the pieces that the sweep has passed. Returns the next offset with a byte, or INT64_MAX. */
static int64_t next_offset(struct batch *batch)
{
    int64_t next = INT64_MAX;
    if (batch->started < batch->count)
        next = batch->pieces[batch->by_start[batch->started]].run.start;
    size_t kept = 0;
    for (size_t i = 0; i < batch->active_count; i++) {
        const struct run *run = &batch->pieces[batch->active[i]].run;
        if (run_end(run) <= batch->swept)
            continue;
        batch->active[kept++] = batch->active[i];
        next = MIN(next, run_offset_of(run, run_bytes_below(run, batch->swept)));
    }
    batch->active_count = kept;
    return next;
}

static int read_log(const struct batch *batch, const struct piece *piece, void *bytes, int64_t size,
                    int64_t offset, struct error *error)
{
    ssize_t got =
        read_ahead_at(batch->ahead, batch->sources[piece->source], bytes, (size_t)size, offset);
    if (got >= 0 && got != size)
        errno = EIO;
    return got == size ? 0 : error_system(error, "cannot read a log");
}

/* `bytes` are those of the run from number `from` to `to`. */
static void paint_part(struct window *window, const struct run *run, int64_t from, int64_t to,
                       const char *bytes)
{
    while (from < to) {
        struct run slice = run_slice(run, from, to);
        window_paint(window, &slice, bytes);
        bytes += run_bytes(&slice);
        from += run_bytes(&slice);
    }
}

static int fail_mismatch(struct error *error)
{
    return error_set(error, EIO, "a log does not match its checksum");
}

static int paint_compact(struct batch *batch, const struct piece *piece, struct window *window,
                         struct error *error)
{
    const struct run *runs = piece->runs > 1 ? (const void *)batch->buffer : &piece->run;
    if (piece->runs > 1 && read_log(batch, piece, batch->buffer,
                                    piece->runs * (int64_t)sizeof *runs, piece->list, error) < 0)
        return -1;
    int64_t size = 0;
    for (const struct run *run = runs; run < runs + piece->runs; size += run_bytes(run++))
        if (!run_fits_file(run) || run_bytes(run) > RECORD_MAX_PAYLOAD - size)
            return fail_mismatch(error);
    bool in_place = piece->runs == 1 && runs->count == 1 && runs->start >= window->bounds.start &&
                    run_end(runs) <= window->bounds.end;
    char *bytes =
        in_place ? window_claim(window, runs->start, size) : batch->buffer + RECORD_MAX_HEAD;
    if (read_log(batch, piece, bytes, size, piece->offset, error) < 0)
        return -1;
    if (compact_sum(piece, runs, bytes, size) != piece->sum)
        return fail_mismatch(error);
    if (in_place)
        return 0;
    for (const struct run *run = runs; run < runs + piece->runs; bytes += run_bytes(run++)) {
        int64_t from = run_bytes_below(run, window->bounds.start);
        paint_part(window, run, from, run_bytes_below(run, window->bounds.end), bytes + from);
    }
    return 0;
}

static int paint(struct batch *batch, struct piece *piece, struct window *window,
                 struct error *error)
{
    const struct run *run = &piece->run;
    int64_t from = run_bytes_below(run, window->bounds.start);
    int64_t to = run_bytes_below(run, window->bounds.end);
    if (from == to)
        return 0;
    if (piece->runs == 0) {
        window_erase(window, (struct range){run->start, run_end(run)});
        return 0;
    }
    if (run_is_compact(run, batch->window_size))
        return paint_compact(batch, piece, window, error);
    if (read_log(batch, piece, batch->buffer, to - from, piece->offset + from, error) < 0)
        return -1;
    piece->sum -= part_sum(batch->buffer, from, to);
    if (to == run_bytes(run) && piece->sum != 0)
        return fail_mismatch(error);
    paint_part(window, run, from, to, batch->buffer);
    return 0;
}

/* Then age decides nothing, and a window that is painted from left to right stays in one piece. */
static bool active_lie_in_a_row(const struct batch *batch)
{
    for (size_t i = 1; i < batch->active_count; i++)
        if (run_end(&batch->pieces[batch->active[i - 1]].run) >
            batch->pieces[batch->active[i]].run.start)
            return false;
    return true;
}

static int paint_window(struct batch *batch, struct window *window, struct error *error)
{
    batch->swept = window->bounds.end;
    while (batch->started < batch->count &&
           batch->pieces[batch->by_start[batch->started]].run.start < batch->swept)
        batch->active[batch->active_count++] = batch->by_start[batch->started++];
    if (!active_lie_in_a_row(batch))
        qsort(batch->active, batch->active_count, sizeof *batch->active, compare_ages);
    for (size_t i = 0; i < batch->active_count; i++)
        if (paint(batch, &batch->pieces[batch->active[i]], window, error) < 0)
            return -1;
    return 0;
}

int batch_next_window(struct batch *batch, struct window *window, struct error *error)
{
    if (batch->count > 0 && !batch->by_start && begin(batch, error) < 0)
        return -1;
    /* A short window may fall between the runs of a bundle. */
    for (int64_t offset; (offset = next_offset(batch)) != INT64_MAX;) {
        window_reset(window, window_bounds(offset, batch->domain_size, batch->window_size));
        if (paint_window(batch, window, error) < 0)
            return -1;
        if (window->painted.start < window->painted.end) {
            batch->span.start = MIN(batch->span.start, window->painted.start);
            batch->span.end = window->painted.end;
            return 1;
        }
    }
    return 0;
}
