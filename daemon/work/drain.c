/* A batch goes through these steps, and a failure or a crash at any of them leaves the progress
 * record as it was, so the next attempt repeats the batch:
 *
 *   collect the records -> check custody -> verify and write -> flush -> prove -> record progress
 *
 * Repeating is harmless, because no rank writes over these bytes before the last step. Two failures
 * are repeated at once, in a slower way that tells more: a record that does not match its sum, with
 * every record verified first, and a failed proof, with synchronous writes.
 *
 * When more is to come and a flush is all the proof that a batch needs, that flush runs beside the
 * next batch's writes. Progress is then one batch behind, and any failure repeats both. */
#include "daemon/work/drain.h"

#include "common/base/sys.h"
#include "common/format/drain_flags.h"
#include "daemon/work/batch_write.h"
#include "daemon/work/custody.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Smaller batches come of a small spool, which needs its room back at once. */
enum { LEAST_OVERLAPPED = 8 * 1024 * 1024, MOST_RECHECKS = 3 };

/* One try at one batch. */
struct attempt {
    struct drain *drain;
    bool verify_first, seeks_cause;
    struct batch batch;
    struct progress *progress; /* where it ends */
    struct ledger_location location;
    _Atomic int64_t checked_ms; /* when the last check of custody began */
    bool log_failed;
    bool committed;
};

static void give_way(struct drain *drain)
{
    while (drain->gives_way && !drain->task->urgent &&
           drain->output.rules.filesystem->medium == MEDIUM_NETWORK &&
           write_rules_gives_way(&drain->paid_ns, drain->store->board->touched_ns,
                                 clock_ns(CLOCK_REALTIME)))
        sys_sleep_ms(GIVE_WAY_MS);
    while (drain->closed && !drain->task->urgent && !drain->cancelled &&
           now_ms() < drain->meter->way_ms)
        sys_sleep_ms(GIVE_WAY_MS);
}

/* A node that was stalled, even between two writes of a window or within a check, may have been
 * given up meanwhile. A mount on which every check outlasts the lease must still drain. */
static int permit_write(void *context, struct error *error)
{
    struct attempt *attempt = context;
    const struct drain *drain = attempt->drain;
    const struct store *store = drain->store;
    int64_t lease_ms = MIN(LEDGER_LEASE_MS, store->identity.timeout_ms / 2);
    if (drain->cancelled)
        return error_set(error, ECANCELED, "the drain was stopped");
    if (drain->copy_to)
        return 0;
    give_way(attempt->drain);
    for (int i = 0; i < MOST_RECHECKS && !drain->request.force; i++) {
        int64_t now = now_ms();
        if (now - attempt->checked_ms <= lease_ms)
            break;
        if (custody_recheck(store, &attempt->location, drain->ledger,
                            drain->output.fd[WRITE_BUFFERED], error) < 0)
            return -1;
        atomic_raise(&attempt->checked_ms, now);
    }
    store->board->draining_ns = clock_ns(CLOCK_REALTIME);
    return 0;
}

static bool flush_may_wait(const struct attempt *attempt, const struct output *output)
{
    const struct drain *drain = attempt->drain;
    return !attempt->batch.complete && attempt->batch.bytes >= LEAST_OVERLAPPED &&
           output->expected_count == 0 && !attempt->progress->flags && !drain->copy_to &&
           !drain->request.force;
}

static int write_batch(struct attempt *attempt, struct output *output)
{
    struct drain *drain = attempt->drain;
    struct batch_write write = {
        .pool = drain->pool,
        .task = drain->task,
        .batch = &attempt->batch,
        .output = output,
        .traffic = {drain->meter, &drain->written, permit_write, attempt},
        .flush_first = drain->unflushed.progress && !attempt->batch.complete,
    };
    output->rules.mode = drain->copy_to ? DRAIN_AUTO : drain_mode_of(drain->store->identity.flags);
    output->rules.seeks_cause = attempt->seeks_cause;
    output->rules.node = drain->store->identity.node;
    output->rules.nodes = drain->store->identity.nodes;
    output->rules.gives_way = drain->gives_way;
    int result = batch_write(&write, &drain->error);
    attempt->log_failed = write.log_failed;
    attempt->committed = !flush_may_wait(attempt, output);
    if (result == 0 && attempt->committed)
        result = output_commit(output, &drain->error);
    if (result < 0)
        output_abandon(output);
    output_forget(output);
    return result;
}

static int reopen_target(struct drain *drain, int known)
{
    if (known < 0 || output_open(&drain->output, known, &drain->error) < 0)
        return -1;
    drain->suspect = false;
    return 0;
}

/* A descriptor comes before the stored path, since it follows the file through renames. */
static int open_target(struct drain *drain, const struct ledger_location *location)
{
    const struct output *output = &drain->output;
    if (drain->request.force && !store_has_ranks(drain->store, 0, ENTRY_MAX_SLOTS)) {
        /* The user means the file that has the name now. */
    } else if (output->fd[WRITE_BUFFERED] >= 0 && !drain->suspect) {
        return 0;
    } else if (reopen_target(drain, drain->given) == 0 ||
               reopen_target(drain, output->fd[WRITE_SYNC]) == 0 ||
               reopen_target(drain, output->fd[WRITE_BUFFERED]) == 0) {
        drain->spent = MAX(drain->spent, drain->given);
        drain->given = -1;
        return 0;
    }
    int found = custody_find(drain->store, location, drain->request.force, &drain->error);
    /* On FUSE, a file that its job has deleted lives on only in the descriptors that it had. */
    int last = drain->given >= 0 ? drain->given : output->fd[WRITE_BUFFERED];
    int result = reopen_target(drain, found);
    sys_close(&found);
    if (result < 0 && (drain->error.code == ENOENT || drain->error.code == ESTALE) && last >= 0 &&
        store_has_ranks(drain->store, 0, ENTRY_MAX_SLOTS))
        return output_borrow(&drain->output, last, &drain->error);
    return result;
}

/* Also after a failure: what was written before it has changed the mtime. */
static void note_mtime(struct drain *drain)
{
    struct board *board = drain->store->board;
    uint64_t touches = board->touches;
    struct stat status;
    if (board->draining_ns && fstat(drain->output.fd[WRITE_BUFFERED], &status) == 0) {
        board_explain(board, touches, timespec_ns(status.st_mtim));
        board->draining_ns = 0;
    }
}

/* Its pages would go stale in a cache that other nodes' writes do not reach. */
static void leave_span(struct drain *drain, struct range span, bool durable)
{
    filesystem_drop_pages(drain->output.fd[WRITE_BUFFERED], span.start, span.end);
    if (durable)
        atomic_raise(&drain->store->board->size, span.end);
}

static int write_to_target(struct attempt *attempt)
{
    struct drain *drain = attempt->drain;
    const struct store *store = drain->store;
    struct ledger_location *location = &attempt->location;
    if (custody_locate(&store->identity, drain->directory, location, &drain->error) < 0)
        return -1;
    int result = open_target(drain, location);
    attempt->checked_ms = now_ms();
    if (result == 0 && !drain->request.force)
        result = custody_check(store, location, drain->ledger, drain->output.fd[WRITE_BUFFERED],
                               &drain->error);
    drain->cleared = result == 0 && drain->check_only;
    if (drain->cleared)
        result = error_set(&drain->error, EAGAIN, "the other nodes must hear of the write first");
    /* So that, after a loss of power, the change of the mtime is known to be ours. */
    if (result == 0 && store->board->sealed) {
        store->board->draining_ns = clock_ns(CLOCK_REALTIME);
        if (fdatasync(store->fd) < 0)
            result = error_system(&drain->error, "cannot record progress in the spool");
    }
    if (result == 0) {
        result = write_batch(attempt, &drain->output);
        if (drain->error.code != CUSTODY_HELD)
            note_mtime(drain);
        if (result < 0 || attempt->committed)
            leave_span(drain, attempt->batch.span, result == 0);
    }
    if (drain->unflushed.progress && !drain->cleared)
        leave_span(drain, drain->unflushed.span, result == 0);
    drain->suspect = result < 0 && !drain->cleared;
    custody_leave(location, drain->directory);
    return result;
}

/* The logs may be freed afterwards, so the copy's name has to last too. */
static int flush_name(int fd)
{
    char path[PATH_MAX];
    if (sys_path_of(fd, path) < 0)
        return -1;
    strrchr(path, '/')[1] = '\0';
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = directory < 0 ? -1 : fsync(directory);
    sys_close(&directory);
    /* It may be unreadable, or its file system may have no such operation. */
    return result < 0 && errno != EACCES && errno != EINVAL ? -1 : 0;
}

static int write_to_copy(struct attempt *attempt)
{
    struct drain *drain = attempt->drain;
    struct output copy = OUTPUT_CLOSED;
    int fd = open(drain->copy_to, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    int result = fd < 0 ? error_system(&drain->error, "cannot open it")
                        : output_open(&copy, fd, &drain->error);
    if (result == 0) {
        result = write_batch(attempt, &copy);
        filesystem_drop_pages(fd, attempt->batch.span.start, attempt->batch.span.end);
    }
    if (result == 0 && attempt->batch.complete && flush_name(fd) < 0)
        result = error_system(&drain->error, "cannot flush its directory");
    sys_close(&fd);
    output_close(&copy);
    return result < 0 ? error_wrap(&drain->error, "%s", drain->copy_to) : 0;
}

void drain_forget(struct drain *drain)
{
    free(drain->unflushed.progress);
    drain->unflushed.progress = NULL;
}

/* Moves `progress` to what is durable after the attempt. Returns whether it has moved. */
static bool advance(struct attempt *attempt)
{
    struct drain *drain = attempt->drain;
    struct progress *durable = attempt->committed ? attempt->progress : drain->unflushed.progress;
    bool moved = drain->unflushed.progress || (attempt->committed && attempt->batch.moved);
    if (durable) {
        drain->bytes = durable->drained_bytes - drain->progress->drained_bytes;
        durable->serial = drain->progress->serial;
        uint64_t slots = drain->progress->slots;
        memcpy(drain->progress, durable, progress_size(MIN(durable->slots, slots)));
        drain->progress->slots = slots;
    }
    drain_forget(drain);
    if (!attempt->committed) {
        drain->unflushed = (struct unflushed){attempt->progress, attempt->batch.span};
        attempt->progress = NULL;
    }
    drain->complete = attempt->batch.complete;
    return moved;
}

/* Returns 1 if `progress` has moved, 0 if not, or -1. */
static int try_batch(struct attempt *attempt)
{
    struct drain *drain = attempt->drain;
    struct batch_request request = drain->request;
    const struct progress *from = drain->unflushed.progress;
    request.verify_first = attempt->verify_first;
    attempt->committed = true;
    attempt->progress = progress_copy(from ? from : drain->progress, drain->progress->slots);
    if (!attempt->progress)
        return error_set(&drain->error, ENOMEM, "out of memory");
    drain->written = attempt->progress->drained_bytes - drain->progress->drained_bytes;
    drain->error.code = 0;
    int result = batch_collect(&attempt->batch, &request, attempt->progress, &drain->error);
    if (result < 0 && drain->error.code == EPROTONOSUPPORT)
        drain->error.code = CUSTODY_HELD;
    if (result == 0 && drain->copy_to)
        result = write_to_copy(attempt);
    else if (result == 0 && (attempt->batch.count > 0 || from))
        result = write_to_target(attempt);
    if (result == 0)
        result = advance(attempt);
    else if (!drain->cleared)
        drain_forget(drain);
    batch_free(&attempt->batch);
    free(attempt->progress);
    return result;
}

void drain_run(struct drain *drain)
{
    struct attempt attempt = {.drain = drain};
    drain->cleared = drain->complete = false;
    drain->bytes = 0;
    if (drain->copy_to || drain->request.force || drain->progress->flags)
        drain_forget(drain);
    int result;
    for (bool again = true; again;) {
        result = try_batch(&attempt);
        if (result >= 0)
            again = result == 0 && drain->unflushed.progress;
        else if (attempt.log_failed && !attempt.verify_first)
            attempt.verify_first = true;
        else if (drain->error.code == PROOF_FAILED && !attempt.seeks_cause)
            attempt.seeks_cause = true;
        else
            again = false;
    }
    if (result > 0 && !drain->copy_to)
        result = store_progress(drain->store, drain->progress, &drain->error);
    if (result >= 0)
        drain->error.code = 0;
    else if (drain->error.code == PROOF_FAILED)
        drain->error.code = EIO;
}
