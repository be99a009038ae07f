/* A batch goes through these steps, and a failure or a crash at any of them leaves the progress
 * record as it was, so the next attempt repeats the batch:
 *
 *   collect and verify the records -> check custody -> write -> flush -> record progress
 *
 * Repeating is harmless, because no rank writes over these bytes before the last step. */
#include "daemon/work/drain.h"

#include "common/base/sys.h"
#include "daemon/work/custody.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_HELPERS = 3, /* in the whole daemon, since each has a window */
};

/* The writers of one batch. One paints a window while the others write theirs. */
struct crew {
    struct drain *drain;
    struct batch *batch;
    const struct target *target;
    const struct ledger_location *location; /* NULL if custody is not checked */
    pthread_mutex_t lock;
    _Atomic int64_t checked_ms;
    bool failed;
};

static _Atomic int helpers;

static int next_window(struct crew *crew, struct window *window, struct error *error)
{
    pthread_mutex_lock(&crew->lock);
    int result = 0;
    if (!crew->failed)
        result = batch_next_window(crew->batch, window, error);
    pthread_mutex_unlock(&crew->lock);
    return result;
}

/* A node that was stalled, even between two writes of a window, may have been given up meanwhile.
 */
static int permit_write(void *context, struct error *error)
{
    struct crew *crew = context;
    const struct store *store = crew->drain->store;
    int64_t now = now_ms();
    if (crew->drain->cancelled)
        return error_set(error, ECANCELED, "the drain was stopped");
    if (crew->location &&
        now - crew->checked_ms > MIN(LEDGER_LEASE_MS, store->identity.timeout_ms / 2)) {
        if (custody_recheck(store, crew->location, crew->target->fd, error) < 0)
            return -1;
        crew->checked_ms = now;
    }
    if (!crew->drain->copy_to)
        store->board->draining_ns = clock_ns(CLOCK_REALTIME);
    return 0;
}

static void *write_windows(void *argument)
{
    struct crew *crew = argument;
    struct drain *drain = crew->drain;
    struct target_traffic traffic = {drain->meter, &drain->written, permit_write, crew};
    struct error error;
    struct window *window =
        mmap(NULL, sizeof *window, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int result = window == MAP_FAILED ? error_system(&error, "cannot drain") : 0;
    while (result == 0 && (result = next_window(crew, window, &error)) > 0)
        result = target_write(crew->target, window, &traffic, &error);
    if (window != MAP_FAILED)
        munmap(window, sizeof *window);
    pthread_mutex_lock(&crew->lock);
    if (result < 0 && !crew->failed) {
        crew->failed = true;
        drain->error = error;
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static int write_batch(struct drain *drain, struct batch *batch, const struct target *target,
                       const struct ledger_location *location)
{
    struct crew crew = {drain, batch, target, location, PTHREAD_MUTEX_INITIALIZER, now_ms(), false};
    pthread_t threads[MOST_HELPERS];
    int64_t wanted = MIN(drain->writers - 1, (batch->bytes - 1) / WINDOW_SIZE);
    int started = 0;
    for (; started < MIN(wanted, MOST_HELPERS); started++) {
        if (++helpers > MOST_HELPERS ||
            pthread_create(&threads[started], NULL, write_windows, &crew) != 0) {
            helpers--;
            break;
        }
    }
    write_windows(&crew);
    for (; started > 0; helpers--)
        pthread_join(threads[--started], NULL);
    pthread_mutex_destroy(&crew.lock);
    return crew.failed ? -1 : target_commit(target, &drain->error);
}

static int reopen_target(struct drain *drain, int known)
{
    struct target fresh;
    if (known < 0 || target_open(&fresh, known, &drain->error) < 0)
        return -1;
    sys_close(&drain->target.fd);
    drain->target = fresh;
    drain->suspect = false;
    return 0;
}

/* A descriptor comes before the stored path, since it follows the file through renames. */
static int open_target(struct drain *drain, const struct ledger_location *location)
{
    if (drain->request.force && !store_has_ranks(drain->store, 0, ENTRY_MAX_SLOTS)) {
        /* The user means the file that has the name now. */
    } else if (drain->target.fd >= 0 && !drain->suspect) {
        return 0;
    } else if (reopen_target(drain, drain->given) == 0 ||
               reopen_target(drain, drain->target.fd) == 0) {
        sys_close(&drain->given);
        return 0;
    }
    int found = custody_find(drain->store, location, drain->request.force, &drain->error);
    int result = reopen_target(drain, found);
    sys_close(&found);
    return result;
}

/* Also after a failure: what was written before it has changed the mtime. */
static void note_mtime(struct drain *drain)
{
    struct board *board = drain->store->board;
    uint64_t touches = board->touches;
    struct stat status;
    if (board->draining_ns && fstat(drain->target.fd, &status) == 0) {
        board_explain(board, touches, timespec_ns(status.st_mtim));
        board->draining_ns = 0;
    }
}

static int write_to_target(struct drain *drain, struct batch *batch)
{
    const struct store *store = drain->store;
    bool force = drain->request.force;
    struct ledger_location location;
    if (custody_locate(&store->identity, drain->directory, &location, &drain->error) < 0)
        return -1;
    int result = open_target(drain, &location);
    if (result == 0 && !force)
        result = custody_check(store, &location, drain->target.fd, &drain->error);
    drain->cleared = result == 0 && drain->unannounced;
    if (drain->cleared)
        result = error_set(&drain->error, EAGAIN, "the other nodes must hear of the write first");
    /* So that, after a loss of power, the change of the mtime is known to be ours. */
    if (result == 0 && store->board->sealed) {
        store->board->draining_ns = clock_ns(CLOCK_REALTIME);
        if (fdatasync(store->fd) < 0)
            result = error_system(&drain->error, "cannot record progress in the spool");
    }
    if (result == 0) {
        result = write_batch(drain, batch, &drain->target, force ? NULL : &location);
        if (drain->error.code != CUSTODY_HELD)
            note_mtime(drain);
    }
    if (result == 0)
        atomic_raise(&store->board->size, batch->end);
    drain->suspect = result < 0 && !drain->cleared;
    custody_leave(&location, drain->directory);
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

static int write_to_copy(struct drain *drain, struct batch *batch)
{
    struct target copy = {.fd = -1};
    int fd = open(drain->copy_to, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    int result = fd < 0 ? error_system(&drain->error, "cannot open it")
                        : target_open(&copy, fd, &drain->error);
    if (result == 0)
        result = write_batch(drain, batch, &copy, NULL);
    if (result == 0 && batch->complete && flush_name(fd) < 0)
        result = error_system(&drain->error, "cannot flush its directory");
    sys_close(&fd);
    sys_close(&copy.fd);
    return result < 0 ? error_wrap(&drain->error, "%s", drain->copy_to) : 0;
}

void drain_run(struct drain *drain)
{
    struct batch batch;
    drain->error.code = 0;
    drain->cleared = false;
    int result = batch_collect(&batch, &drain->request, drain->progress, &drain->error);
    if (result < 0 && drain->error.code == EPROTONOSUPPORT)
        drain->error.code = CUSTODY_HELD;
    if (result == 0 && drain->copy_to)
        result = write_to_copy(drain, &batch);
    else if (result == 0 && batch.count > 0)
        result = write_to_target(drain, &batch);
    if (result == 0 && !drain->copy_to && batch.moved)
        result = store_progress(drain->store, drain->progress, &drain->error);
    if (result == 0)
        drain->error.code = 0;
    drain->bytes = batch.bytes;
    drain->complete = batch.complete;
    batch_free(&batch);
}
