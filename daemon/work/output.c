/* Each part of a window's extents goes through the descriptor that write_rules.c names. On some
 * file systems a successful flush is no proof, because the close of any other descriptor on the
 * node may have taken a write's error. Such a write leaves an expectation, which the commit checks;
 * a window with too many extents for that is flushed and read back at once.
 *
 * A check that fails gives PROOF_FAILED and no cause. A synchronous write of the same bytes then
 * finds the cause. Where O_DIRECT is refused, writes are synchronous instead. */
#include "daemon/work/output.h"

#include "common/base/sys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_EXTENTS = 16, /* a window with more is fragmented */
    MOST_EXPECTED = 4096,
    LEAST_PROVED_BY_HOLE = 256 * 1024, /* less is as quickly read back */
};

/* A window on its way out. */
struct writing {
    struct output *output;
    const struct window *window;
    const struct output_traffic *traffic;
    struct error *error;
    bool read_back; /* some of its writes have left no expectation */
};

/* Returns -1 with errno set if it cannot be opened. */
static int descriptor_for(struct output *output, enum write_way way)
{
    if (output->rules.borrowed)
        return output->fd[WRITE_BUFFERED];
    if (output->fd[way] < 0) {
        /* Given at the open: BeeGFS ignores a later O_DIRECT, and Linux a later O_DSYNC. */
        int flags = (output->rules.readable ? O_RDWR : O_WRONLY) |
                    (way == WRITE_DIRECT ? O_DIRECT : O_DSYNC);
        int fd = sys_reopen(output->fd[WRITE_BUFFERED], flags), none = -1;
        if (fd >= 0 && !atomic_compare_exchange_strong(&output->fd[way], &none, fd))
            sys_close(&fd);
    }
    return output->fd[way];
}

/* Takes `fd`, or fails with errno if that is -1. */
static int take(struct output *output, int fd, bool borrowed, struct error *error)
{
    int flags = fd < 0 ? -1 : fcntl(fd, F_GETFL);
    if (flags < 0) {
        sys_close(&fd);
        return error_system(error, "cannot open it for writing");
    }
    const struct filesystem *filesystem = filesystem_of(fd);
    output_close(output);
    output->fd[WRITE_BUFFERED] = fd;
    output->rules = (struct write_rules){.filesystem = filesystem,
                                         .page_size = sysconf(_SC_PAGESIZE),
                                         .readable = !borrowed && (flags & O_ACCMODE) == O_RDWR,
                                         .borrowed = borrowed,
                                         .borrowed_is_sync = flags & O_DSYNC};
    /* A rank's descriptor cannot read, and O_DIRECT is not used, so its place is free for that. */
    int reading = borrowed ? sys_reopen(fd, O_RDONLY) : -1;
    output->fd[WRITE_DIRECT] = reading;
    output->rules.readable |= reading >= 0;
    output->refuses_direct = borrowed || filesystem->caches_past_direct;
    output->holes = borrowed || filesystem->proof != PROOF_HOLES ? HOLES_USELESS : HOLES_UNTRIED;
    /* While the mode allows it: there, nothing else can write a part of a page. */
    if (filesystem->writes_whole_pages)
        (void)descriptor_for(output, WRITE_SYNC);
    return 0;
}

int output_borrow(struct output *output, int known, struct error *error)
{
    return take(output, fcntl(known, F_DUPFD_CLOEXEC, 0), true, error);
}

int output_open(struct output *output, int known, struct error *error)
{
    int fd = sys_reopen(known, O_RDWR);
    if (fd < 0 && errno == EACCES)
        fd = sys_reopen(known, O_WRONLY);
    /* The file's mode may have changed since a rank opened it. */
    if (fd < 0 && errno == EACCES && (fcntl(known, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return output_borrow(output, known, error);
    return take(output, fd, false, error);
}

void output_close(struct output *output)
{
    for (int way = 0; way < WRITE_WAYS; way++) {
        int fd = atomic_exchange(&output->fd[way], -1);
        sys_close(&fd);
    }
}

static int direct_descriptor(struct output *output)
{
    int fd = output->refuses_direct ? -1 : descriptor_for(output, WRITE_DIRECT);
    if (fd < 0)
        output->refuses_direct = true;
    return fd;
}

static int reading_descriptor(const struct output *output)
{
    return output->fd[output->rules.borrowed ? WRITE_DIRECT : WRITE_BUFFERED];
}

static int write_bytes(struct output *output, enum write_way way, const char *bytes, int64_t size,
                       int64_t offset)
{
    if (way == WRITE_DIRECT) {
        int fd = direct_descriptor(output);
        if (fd >= 0 && sys_write_at(fd, bytes, (size_t)size, offset) == 0)
            return 0;
        if (fd >= 0 && errno != EINVAL)
            return -1;
        way = WRITE_SYNC;
    }
    int fd = descriptor_for(output, way);
    return fd < 0 ? -1 : sys_write_at(fd, bytes, (size_t)size, offset);
}

static int write_on_trial(struct output *output, const char *bytes, int64_t size, int64_t offset)
{
    bool syncs = way_trial_syncs(&output->trial);
    if (output->trial_is_over || (syncs && descriptor_for(output, WRITE_SYNC) < 0)) {
        output->trial_is_over = true;
        return write_bytes(output, WRITE_BUFFERED, bytes, size, offset);
    }
    int64_t began_ns = now_ns();
    if (write_bytes(output, syncs ? WRITE_SYNC : WRITE_BUFFERED, bytes, size, offset) < 0)
        return -1;
    way_trial_note(&output->trial, size, now_ns() - began_ns);
    output->trial_is_over = way_trial_is_over(&output->trial);
    return 0;
}

static int write_slices(const struct writing *writing, enum write_way way, struct range range)
{
    struct output *output = writing->output;
    const struct output_traffic *traffic = writing->traffic;
    bool on_trial = !output->trial_is_over &&
                    write_rules_tries_sync(&output->rules, way, range.end - range.start);
    int64_t slice = on_trial ? TRIAL_SLICE : write_rules_slice(&output->rules, way);
    int result = 0;
    if (slice)
        pthread_mutex_lock(&output->turn);
    for (int64_t at = range.start, size; result == 0 && at < range.end; at += size) {
        size = MIN(slice ? slice : INT64_MAX, range.end - at);
        result = traffic->permit(traffic->context, writing->error);
        const char *bytes = window_bytes(writing->window, at);
        if (result == 0 && (on_trial ? write_on_trial(output, bytes, size, at)
                                     : write_bytes(output, way, bytes, size, at)) < 0)
            result = error_system(writing->error, "cannot write");
    }
    if (slice)
        pthread_mutex_unlock(&output->turn);
    return result;
}

static int write_range(const struct writing *writing, enum write_way way, struct range range)
{
    const struct output_traffic *traffic = writing->traffic;
    for (int64_t at = range.start, size; at < range.end; at += size) {
        size = meter_take(traffic->meter, range.end - at);
        if (write_slices(writing, way, (struct range){at, at + size}) < 0)
            return -1;
        meter_count(traffic->meter, size);
        *traffic->written += size;
    }
    return 0;
}

/* Finds out whether holes can be trusted, by writing one block of `range` ahead of the rest. */
static int try_holes(const struct writing *writing, struct range range)
{
    struct output *output = writing->output;
    struct range block = proof_trial_block(range);
    int fd = output->fd[WRITE_BUFFERED];
    output->holes = HOLES_USELESS;
    if (block.start == block.end || proof_hole_is_allocated(fd, range.start))
        return 0;
    if (writing->traffic->permit(writing->traffic->context, writing->error) < 0)
        return -1;
    if (write_bytes(output, WRITE_SYNC, window_bytes(writing->window, block.start), HOLE_GRAIN,
                    block.start) < 0)
        return error_system(writing->error, "cannot write");
    if (proof_hole_at(fd, block.start - HOLE_GRAIN).end == block.start)
        output->holes = HOLES_TRUSTED;
    return 0;
}

/* 1 if data in the part will prove its write, 0 if not, or -1. Called with the lock. */
static int is_hole(const struct writing *writing, const struct write_part *part)
{
    struct output *output = writing->output;
    struct range range = part->range;
    /* The kernel cuts a write at the pages of its buffer, and no block may arrive by halves. */
    if (output->holes == HOLES_USELESS || !part->whole_pages ||
        range.end - range.start < LEAST_PROVED_BY_HOLE ||
        writing->window->bounds.start % HOLE_GRAIN)
        return 0;
    /* A seek overtakes buffered writes, whose older bytes would then pass for these. */
    if (!output->settled && output_flush(output, writing->error) < 0)
        return -1;
    output->settled = true;
    if (range.start < output->hole.start || range.end > output->hole.end)
        output->hole = proof_hole_at(output->fd[WRITE_BUFFERED], range.start);
    if (range.end > output->hole.end)
        return 0;
    if (output->holes == HOLES_UNTRIED && try_holes(writing, range) < 0)
        return -1;
    return output->holes == HOLES_TRUSTED;
}

/* Before the part is written. */
static int expect(struct writing *writing, const struct write_part *part)
{
    struct output *output = writing->output;
    int hole = 0;
    pthread_mutex_lock(&output->lock);
    if (!output->expected)
        output->expected = malloc(MOST_EXPECTED * sizeof *output->expected);
    if (!output->expected || output->expected_count == MOST_EXPECTED)
        writing->read_back = true;
    else if ((hole = is_hole(writing, part)) >= 0)
        output->expected[output->expected_count++] =
            hole ? (struct expectation){.range = part->range, .was_hole = true}
                 : proof_expect_bytes(writing->window, part->range);
    pthread_mutex_unlock(&output->lock);
    return MIN(hole, 0);
}

static int write_extents(struct writing *writing, bool fragmented)
{
    for (struct range extent = {0, 0}; window_next(writing->window, extent.end, &extent);) {
        for (struct range rest = extent; rest.start < rest.end;) {
            struct write_part part =
                write_rules_first_part(&writing->output->rules, rest, fragmented);
            writing->read_back |= part.must_check && fragmented;
            if (part.must_check && !writing->read_back && expect(writing, &part) < 0)
                return -1;
            if (write_range(writing, part.way, part.range) < 0)
                return -1;
            rest.start = part.range.end;
        }
    }
    return 0;
}

static void let_next_begin(struct output *output)
{
    pthread_mutex_lock(&output->order);
    output->next++;
    pthread_cond_broadcast(&output->next_has_moved);
    pthread_mutex_unlock(&output->order);
}

static int write_in_order(struct writing *writing, uint32_t number, bool fragmented)
{
    struct output *output = writing->output;
    bool keeps_order = write_rules_keeps_order(&output->rules, fragmented);
    pthread_mutex_lock(&output->order);
    while (output->next != number)
        pthread_cond_wait(&output->next_has_moved, &output->order);
    pthread_mutex_unlock(&output->order);
    if (!keeps_order)
        let_next_begin(output);
    int result = write_extents(writing, fragmented);
    if (keeps_order)
        let_next_begin(output);
    return result;
}

static bool is_fragmented(const struct window *window)
{
    int count = 0;
    for (struct range extent = {0, 0}; window_next(window, extent.end, &extent);)
        if (++count > MOST_EXTENTS)
            return true;
    return false;
}

/* Only buffered writes leave anything for it. Of the workers that find it due, one flushes. */
static int flush_in_turn(struct output *output, struct error *error)
{
    int64_t turn = write_rules_flush_turn(&output->rules, now_ms() - output->began_ms);
    return turn && output->trial_is_over && atomic_exchange(&output->flushed_turn, turn) != turn
               ? output_flush(output, error)
               : 0;
}

int output_write(struct output *output, const struct window *window, uint32_t number,
                 const struct output_traffic *traffic, struct error *error)
{
    struct writing writing = {output, window, traffic, error, false};
    int fd = output->fd[WRITE_BUFFERED];
    atomic_compare_exchange_strong(&output->began_ms, &(int64_t){0}, now_ms());
    if (write_in_order(&writing, number, is_fragmented(window)) < 0)
        return -1;
    if (writing.read_back) {
        struct proof_reader reader = {reading_descriptor(output), direct_descriptor(output)};
        return output_flush(output, error) < 0 ? -1 : proof_check_window(&reader, window, error);
    }
    /* Starts the write-back early. Its errors come from the flush. */
    (void)sync_file_range(fd, window->painted.start, window->painted.end - window->painted.start,
                          SYNC_FILE_RANGE_WRITE);
    return flush_in_turn(output, error);
}

int output_flush(struct output *output, struct error *error)
{
    int fd = output->fd[WRITE_BUFFERED];
    int result = output->rules.filesystem->size_needs_fsync ? fsync(fd) : fdatasync(fd);
    return result < 0 ? error_system(error, "cannot flush") : 0;
}

int output_commit(struct output *output, struct error *error)
{
    if (output_flush(output, error) < 0)
        return -1;
    bool reads = false;
    for (size_t i = 0; i < output->expected_count; i++)
        reads |= !output->expected[i].was_hole;
    struct proof_reader reader = {reading_descriptor(output),
                                  reads ? direct_descriptor(output) : -1};
    return proof_check(&reader, output->expected, output->expected_count, error);
}

/* A close ends the retries, which slow the whole mount to a crawl and fail every open of the file.
 */
void output_abandon(struct output *output)
{
    int fd = output->rules.filesystem->retries_failed_writes
                 ? fcntl(output->fd[WRITE_BUFFERED], F_DUPFD_CLOEXEC, 0)
                 : -1;
    sys_close(&fd);
}

void output_forget(struct output *output)
{
    free(output->expected);
    output->expected = NULL;
    output->expected_count = 0;
    output->settled = false;
    output->next = 0;
    output->began_ms = output->flushed_turn = 0;
    output->hole = (struct range){0, 0};
}
