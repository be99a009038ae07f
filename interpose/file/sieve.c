/* Fine pieces are not logged, since the drain would make a request for each. A window of the file
 * is read, changed and written back instead. Its holes must not change meanwhile:
 *
 *   what is pending there     is drained first, by a fence on the whole span
 *   a later staged write      is collective, and so waits for this rank
 *   any other write           takes one of the locks in sieve_locks.h
 *
 * A window that is banned, or cannot be read for certain, gets exact extents. */
#include "interpose/file/sieve.h"

#include "common/base/sys.h"
#include "interpose/file/drop.h"
#include "interpose/file/fence.h"
#include "interpose/file/registry.h"
#include "interpose/file/write.h"
#include "interpose/order/sieve_rule.h"

#include <fcntl.h>
#include <string.h>

enum { ALIGNMENT = 4096 };

#ifdef MPICH_NAME
enum { MPI_HAS_TWO_PHASE = true };
#else
/* Open MPI makes independent writes of a nonblocking collective one. */
enum { MPI_HAS_TWO_PHASE = false };
#endif

/* Other nodes cannot fence for an unmapped write, and a sibling may write with no lock. */
static bool forbids_sieves(struct handle *handle)
{
    return !handle_stages_on_several_nodes(handle) || handle->sieving_refused ||
           !handle->view.native || !handle->view.layout || handle_board(handle)->unmapped ||
           handle->settings.independent == INDEPENDENT_STAGE ||
           registry_has_sibling(handle, SIBLING_UNSTAGED_WRITER);
}

/* A failure stays with `direct`, for the next sync or close to report. */
static void lift_ban(struct handle *handle)
{
    (void)direct_publish(&handle->direct, &handle->file, &(struct error){0});
    sieve_locks_lift_ban(&handle->direct.locks);
}

void sieve_agree(struct handle *handle)
{
    struct view *view = &handle->view;
    struct team *team = &handle->team;
    struct sieve_locks *locks = &handle->direct.locks;
    struct range own = sieve_rule_stretch(view->layout, view->displacement);
    int64_t piece = view_piece(view->layout);
    int64_t votes[] = {
        piece < STREAM_FINE_PIECE,
        piece < MAX(STREAM_FINE_PIECE, MIN(handle->settings.lease_size, SIEVE_LONGEST_PIECE)),
        forbids_sieves(handle),
        own.end ? -own.start : -INT64_MAX,
        own.start,
        own.end,
    };
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    view->fine = votes[0];
    view->sieves = view->two_phase = false;
    view->brief_writes = 0;
    view->keeps_ban = false;
    if (handle->state != HANDLE_STAGED)
        return;
    if (votes[1] && !votes[2]) {
        lift_ban(handle);
        int ledger = handle->leasing.link ? handle->leasing.link->ledger_lock : -1;
        int64_t sums[] = {!sieve_locks_open(locks, &handle->file, ledger),
                          MIN(own.end - own.start, INT64_MAX / team->size)};
        /* From here on all earlier writes are on the server. */
        team_reduce(team, sums, COUNT_OF(sums), MPI_SUM);
        view->sieves = sums[0] == 0;
        view->two_phase =
            view->sieves && MPI_HAS_TWO_PHASE &&
            sieve_rule_interleaved(&(struct stretches){-votes[3], votes[4], votes[5], sums[1]});
    }
    locks->needed = view->sieves;
}

static void drop_pages(struct handle *handle, struct range range)
{
    if (handle->file.filesystem->stale & STALE_PAGES)
        drop_in_turn(&handle->file, handle_board(handle), range);
}

/* MPI's two-phase write reads its holes, on any node, through the mount's cache. */
int sieve_give_way(struct handle *handle, struct error *error)
{
    handle->view.keeps_ban = true;
    if (sieve_locks_cover(&handle->direct.locks, error) < 0)
        return -1;
    if (!handle->view.two_phase)
        return 0;
    drop_pages(handle, WHOLE_FILE);
    return direct_publish(&handle->direct, &handle->file, error);
}

/* To drop cached pages would not do: it passes over those that another rank is reading ahead. */
static bool read_past_cache(struct pfs_file *file, struct range range, char *image)
{
    int fd = pfs_file_for_reading(file);
    bool caches = file->filesystem->stale & STALE_PAGES;
    if (fd < 0 || (caches && fcntl(fd, F_SETFL, O_DIRECT) < 0))
        return false;
    int64_t got = pfs_file_read(file, range, image, true);
    if (got >= 0)
        memset(image + got, 0, (size_t)(range.end - range.start - got));
    if (caches && fcntl(fd, F_SETFL, 0) < 0)
        sys_close(&file->read_fd);
    return got >= 0;
}

static void count_for_mark(struct mark *mark, struct layout_cursor cursor, int64_t bytes)
{
    while (mark->set && bytes > 0) {
        struct run run = layout_next(&cursor, bytes);
        mark_count(mark, &(struct parcel){&run, 1, NULL});
        bytes -= run_bytes(&run);
    }
}

static int write_image(struct handle *handle, struct stream *stream, struct stream_window window,
                       char *image, enum reason reason, struct error *error)
{
    struct run all = run_of_range(window.range.start, window.range.end);
    count_for_mark(&handle->mark, stream->file, window.bytes);
    stream_copy(stream, window, image, TO_IMAGE);
    int result = direct_write(&handle->direct, &handle->file, handle_board(handle),
                              (struct unwritten){&all, 1, 0, image}, &(int64_t){0}, error);
    /* The mount would go on showing the holes as they are now. */
    drop_pages(handle, window.range);
    if (result == 0)
        handle->tally.sums.direct[reason] += window.bytes;
    return result;
}

static int write_exactly(struct handle *handle, struct stream *stream, int64_t bytes,
                         enum reason reason, struct error *error)
{
    int64_t later = stream->left - bytes;
    stream->left = bytes;
    int result = write_stream(handle, stream, reason, error);
    stream->left = later;
    return result;
}

/* Keeps the first error. */
static int unlock(struct handle *handle, int result, struct error *error)
{
    struct error later;
    if (direct_publish(&handle->direct, &handle->file, result < 0 ? &later : error) < 0)
        result = -1;
    if (sieve_locks_release(&handle->direct.locks, result < 0 ? &later : error) < 0)
        result = -1;
    handle->mark.spoiled |= result < 0;
    return result;
}

/* Windows lie alike for all ranks, so that those who write one span follow each other closely. */
static int write_window(struct handle *handle, struct stream *stream, int64_t piece,
                        enum reason reason, struct error *error)
{
    struct sieve_locks *locks = &handle->direct.locks;
    int64_t start = stream_window(stream, 1).range.start;
    struct stream_window window = stream_window(stream, SIEVE_WINDOW - start % SIEVE_WINDOW);
    struct range blocks = {start & -ALIGNMENT, (window.range.end + ALIGNMENT - 1) & -ALIGNMENT};
    bool pays = sieve_rule_pays(window.bytes, window.bytes / piece, window.range.end - start);
    if (sieve_locks_take(locks, window.range, pays, error) < 0)
        return -1;
    bool sieves = pays && !sieve_locks_see_ban(locks) &&
                  read_past_cache(&handle->file, blocks, handle->sieve_image);
    int result = sieves ? write_image(handle, stream, window,
                                      handle->sieve_image + (start - blocks.start), reason, error)
                        : 0;
    /* Exact extents may go side by side, and a rank that takes the ban must get its turn. */
    if (!sieves && pays)
        result = sieve_locks_take(locks, window.range, false, error);
    if (!sieves && result == 0)
        result = write_exactly(handle, stream, window.bytes, reason, error);
    return unlock(handle, result, error);
}

/* Another thread's collective write may stage bytes in the holes that the fence does not see. */
static int fence_holes(struct handle *handle, struct range span, bool *quiet, struct error *error)
{
    uint64_t edges = handle->collective_edges;
    int result = fence_range(handle, span, error);
    *quiet = edges % 2 == 0 && edges == handle->collective_edges;
    return result;
}

static bool has_image(struct handle *handle)
{
    if (!handle->sieve_image)
        handle->sieve_image = sys_aligned(ALIGNMENT, SIEVE_WINDOW);
    return handle->sieve_image;
}

int sieve_write(struct handle *handle, struct stream *stream, const struct footprint *footprint,
                struct error *error)
{
    struct view *view = &handle->view;
    struct sieve_locks *locks = &handle->direct.locks;
    if (footprint->bytes == 0)
        return 0;
    enum reason reason = route_collective(handle_board(handle)->stopped, 0, 0);
    if (reason == REASON_NONE)
        reason = REASON_independent;
    enum sieve_way way =
        sieve_rule_way(footprint, layout_ascends(view->layout), &view->brief_writes);
    bool sieves = way == WAY_SIEVE && !view->keeps_ban &&
                  footprint->bounds.end < INT64_MAX - ALIGNMENT && has_image(handle);
    if ((sieves ? fence_holes(handle, footprint->bounds, &sieves, error)
                : fence(handle, footprint, false, error)) < 0)
        return -1;

    if (sieves && !view->keeps_ban) {
        int64_t piece = MAX(footprint->bytes / footprint->pieces, 1);
        int result = 0;
        if (locks->bans)
            lift_ban(handle);
        while (result == 0 && stream->left > 0)
            result = write_window(handle, stream, piece, reason, error);
        return result;
    }
    if (way == WAY_BANNED || locks->bans)
        return write_stream(handle, stream, reason, error);
    if (sieve_locks_take(locks, footprint->bounds, false, error) < 0)
        return -1;
    return unlock(handle, write_stream(handle, stream, reason, error), error);
}
