/* A close seals the log, and asks the daemon to finish. It flushes what was written directly and
 * waits for the drain, unless every rank may close early: the daemon then owes that flush too, and
 * early.c takes the file over. The first failure of any rank is the verdict of all, and the logs
 * stay in the spool. */
#include "interpose/file/close.h"

#include "common/base/sys.h"
#include "interpose/file/early.h"
#include "interpose/file/refresh.h"
#include "interpose/file/registry.h"
#include "interpose/file/size.h"
#include "interpose/file/sync.h"

static enum close_mode own_close_mode(const struct handle *handle)
{
    enum close_mode mode = handle->settings.close;
    if (mode == CLOSE_WAIT || bridge->finalizing || !mpi_has_world() ||
        (handle->amode & MPI_MODE_DELETE_ON_CLOSE) || !early_has_room())
        return CLOSE_WAIT;
    /* The other ranks would guard its old name. */
    if (handle->file.name_changed)
        return CLOSE_WAIT;
    /* Another handle could no longer learn what other nodes have pending. */
    if (handle->team.nodes > 1 && registry_has_sibling(handle, SIBLING_ANY))
        return CLOSE_WAIT;
    /* A write of that open's that is under way would look like a stranger's, and hold the logs. */
    if (registry_has_sibling(handle, SIBLING_UNSTAGED_WRITER))
        return CLOSE_WAIT;
    /* That open's other ranks may turn to POSIX after their own close, and would have no guard. */
    if (registry_has_sibling(handle, SIBLING_UNSTAGED_TEAM))
        return CLOSE_WAIT;
    return handle->staging.link.client.flags & FLAG_IN_JOB ? CLOSE_FINALIZE : mode;
}

static bool daemon_can_flush(const struct handle *handle)
{
    return handle->staging.link.client.flags & FLAG_FLUSH;
}

/* A mark may be lifted only from a file whose direct writes are durable. */
static bool may_leave_flush(const struct handle *handle)
{
    return handle->state == HANDLE_STAGED && handle->settings.close != CLOSE_WAIT &&
           daemon_can_flush(handle) && !handle->mark.set;
}

static void flush_now(struct handle *handle, struct error *verdict)
{
    struct error error;
    if (direct_flush(&handle->direct, &handle->file, &error) < 0 && !verdict->code)
        *verdict = error;
}

static void close_log(struct handle *handle, struct error *verdict)
{
    struct error error;
    struct link *link = &handle->staging.link;
    writer_seal(&handle->staging.writer);
    /* The strictest mode wins. A failure is reported when all else is known. */
    int64_t votes[] = {-(int64_t)(verdict->code ? CLOSE_WAIT : own_close_mode(handle)),
                       link->board->touches != link->board->explained};
    team_reduce(&handle->team, votes, COUNT_OF(votes), MPI_MAX);
    enum close_mode mode = handle->settings.close = (enum close_mode) - votes[0];
    if (mode == CLOSE_WAIT)
        flush_now(handle, verdict);
    /* Unstaged handles may have written or cut the file too, and the board knows nothing of it. */
    if ((votes[1] || mode != CLOSE_WAIT) && handle->team.node_rank == 0)
        direct_record_mtime(link->board, &handle->file);
    waiting_begin(&handle->waiting, "close", true);
    uint32_t flags = (mode == CLOSE_WAIT ? 0 : FLAG_NO_WAIT) |
                     (handle->renames.defers ? FLAG_PLANS : 0) |
                     (direct_needs_flush(&handle->direct) ? FLAG_FLUSH : 0);
    if (link_request(link, MESSAGE_CLOSE, flags, &error) < 0 && !verdict->code)
        *verdict = error;
    /* The request may have gone to no daemon, or to another than the one that took the open. */
    if (link->slot->state == SLOT_OPEN)
        link->slot->closed = direct_flush(&handle->direct, &handle->file, &error) == 0;
    else if (!daemon_can_flush(handle))
        flush_now(handle, verdict);
    /* Before any rank returns: on NFS a removed ledger keeps a name for as long as it is open. */
    sys_close(&link->ledger_lock);
    leasing_close(&handle->leasing);
}

static void review_mark(struct handle *handle)
{
    MPI_Offset size = 0;
    mark_total(&handle->mark, &handle->team);
    if (handle->team.rank == 0 && size_with_pending(handle, &size) == MPI_SUCCESS)
        mark_review(&handle->mark, &handle->file, size);
}

static void report(struct handle *handle, bool together)
{
    struct tally *tally = &handle->tally;
    report_share(tally);
    if (together) {
        team_reduce(&handle->team, (int64_t *)&tally->sums, sizeof tally->sums / sizeof(int64_t),
                    MPI_SUM);
        team_reduce(&handle->team, (int64_t *)&tally->times, sizeof tally->times / sizeof(int64_t),
                    MPI_MAX);
    }
    if (together ? handle->team.rank == 0 : tally->times.write_ns > 0)
        report_file(handle->file.path, tally, &handle->settings, handle->team.nodes,
                    handle->domains.size);
    *tally = (struct tally){0};
}

static void follow_up(struct handle *handle)
{
    if (handle->settings.close != CLOSE_WAIT)
        early_add(&handle->file, &handle->staging.link, &handle->team,
                  handle->settings.close == CLOSE_FINALIZE, handle->renames);
    else
        refresh_after_close(handle);
}

int close_handle(struct handle *handle)
{
    if (handle->state == HANDLE_WATCHED) {
        orphan_watch_end(&handle->orphan);
        report(handle, false);
        return MPI_SUCCESS;
    }
    int64_t began_ns = now_ns();
    struct error verdict = {0};
    (void)(may_leave_flush(handle) ? direct_push : direct_flush)(&handle->direct, &handle->file,
                                                                 &verdict);
    sieve_locks_close(&handle->direct.locks);
    shared_pointer_close(&handle->shared_pointer);
    handle->mark.spoiled |= verdict.code != 0;
    if (handle->mark.set || handle->mark.aborted)
        review_mark(handle);
    if (handle->state == HANDLE_STAGED)
        close_log(handle, &verdict);
    int result = team_agree(&handle->team, &verdict);
    waiting_end(&handle->waiting);
    if (result == 0 && handle->state == HANDLE_STAGED)
        follow_up(handle);
    handle->tally.times.close_ns += now_ns() - began_ns;
    report(handle, true);
    if (handle->state == HANDLE_STAGED && handle->team.rank == 0)
        report_is_open(handle->file.path, false);
    return result < 0 ? handle_fail_together(handle, &verdict) : MPI_SUCCESS;
}

/* A file that is still open may yet be closed, by a callback within MPI_Finalize. If not, a job
 * that has come so far counts as having closed it. */
static int finish_open_file(struct handle *handle, void *context)
{
    struct finish *finish = context;
    int class = sync_alone(handle);
    if (class != MPI_SUCCESS)
        finish->class = class;
    else if (handle->state == HANDLE_STAGED)
        handle->staging.link.slot->closed = true;
    finish->waited |= handle->state == HANDLE_STAGED;
    report(handle, false);
    return 0;
}

/* A thread that holds the lock is in the middle of a call, and may never let go. */
static void report_open_file(struct handle *handle, void *context)
{
    (void)context;
    if (pthread_mutex_trylock(&handle->lock) != 0)
        return;
    report(handle, false);
    pthread_mutex_unlock(&handle->lock);
}

void close_at_exit(void)
{
    registry_visit(report_open_file, NULL);
    report_finish(0);
}

int close_all(void)
{
    int64_t began_ns = now_ns();
    struct finish still_open = {MPI_SUCCESS, false};
    (void)registry_each(NULL, finish_open_file, &still_open);
    struct finish closed = early_finish();
    report_finish(still_open.waited || closed.waited ? now_ns() - began_ns : 0);
    return closed.class != MPI_SUCCESS ? closed.class : still_open.class;
}
