/* Sync, close and MPI_Finalize: where a program learns whether its bytes are safe. */
#include "interpose/calls/serve.h"

#include "common/base/sys.h"
#include "interpose/file/early.h"
#include "interpose/file/mark.h"
#include "interpose/file/waiting.h"
#include "interpose/file/write.h"
#include "interpose/file/writer.h"

#include <errno.h>

/* Keeps the first error. */
static void note(struct error *verdict, int result, const struct error *error)
{
    if (result < 0 && !verdict->code)
        *verdict = *error;
}

static void flush_direct(struct handle *handle, struct error *verdict)
{
    struct error error;
    note(verdict, write_flush(handle, &error), &error);
}

/* A local sync would hide from other nodes what they can learn in no other way. */
static void sync_log(struct handle *handle, struct error *verdict)
{
    struct error error;
    bool local = handle->settings.sync == SYNC_LOCAL && !handle->link.board->strays;
    if (!local || link_request(handle, MESSAGE_SYNC_LOG, 0, &error) < 0)
        note(verdict, link_request(handle, MESSAGE_FENCE, FLAG_SYNC, &error), &error);
}

/* From here on, what other nodes and opens have synced must be visible, but the mount may have
 * cached the size before that. */
static void renew_size(struct handle *handle)
{
    handle->seen_size = 0;
    if (handle->kind != HANDLE_STAGED)
        return;
    struct board *board = handle->link.board;
    int64_t size = handle->team.node_rank == 0 ? sys_fresh_size(handle->target) : -1;
    if (size >= 0 && size < board->size)
        board->size = size;
    fence_order_node(handle);
}

int serve_sync(struct handle *handle, word *arguments)
{
    if (handle->kind == HANDLE_WATCHED)
        return serve_watched(handle, CALL_File_sync, arguments, WHOLE_FILE);
    int64_t began_ns = now_ns();
    pthread_mutex_lock(&handle->lock);
    /* MPI may hold back what it was handed, until its own sync. */
    int64_t flags[] = {handle->forwarded, handle->settings.sync == SYNC_LOCAL};
    team_reduce(&handle->team, flags, COUNT_OF(flags), MPI_MAX);
    handle->forwarded = false;
    pthread_mutex_unlock(&handle->lock);
    int code = flags[0] ? forward(CALL_File_sync, arguments) : MPI_SUCCESS;
    pthread_mutex_lock(&handle->lock);

    struct error verdict = {0}, error;
    if (code != MPI_SUCCESS)
        error_set(&verdict, EIO, "MPI could not sync what it had written");
    flush_direct(handle, &verdict);
    if (handle->kind != HANDLE_STAGED)
        note(&verdict, fence_range(handle, WHOLE_FILE, &error), &error);
    waiting_begin(handle, "sync", !flags[1]);
    if (handle->kind == HANDLE_STAGED && handle->team.node_rank == 0)
        sync_log(handle, &verdict);
    int result = team_agree(&handle->team, &verdict);
    waiting_end(handle);
    for (uint32_t node = 0; result == 0 && !flags[1] && node < handle->map.nodes; node++)
        pending_mark(&handle->map, node, handle->calls);
    if (handle_is_spread(handle))
        pending_prune(&handle->map);
    if (result == 0 && !flags[1])
        renew_size(handle);
    int class = result < 0 ? handle_fail_together(handle, &verdict) : MPI_SUCCESS;
    handle->tally.times.sync_ns += now_ns() - began_ns;
    pthread_mutex_unlock(&handle->lock);
    return code != MPI_SUCCESS || class == MPI_SUCCESS ? code : mpi_raise(handle->file, class);
}

static enum close_mode own_close_mode(const struct handle *handle)
{
    enum close_mode mode = handle->settings.close;
    if (mode == CLOSE_WAIT || bridge->finalizing || !mpi_has_world() ||
        (handle->amode & MPI_MODE_DELETE_ON_CLOSE) || !early_has_room())
        return CLOSE_WAIT;
    /* Another handle could no longer learn what other nodes have pending. */
    if (handle->team.nodes > 1 && handle_has_sibling(handle, SIBLING_ANY))
        return CLOSE_WAIT;
    /* A write of that open's that is under way would look like a stranger's, and hold the logs. */
    if (handle_has_sibling(handle, SIBLING_UNSTAGED_WRITER))
        return CLOSE_WAIT;
    /* That open's other ranks may turn to POSIX after their own close, and would have no guard. */
    if (handle_has_sibling(handle, SIBLING_UNSTAGED_TEAM))
        return CLOSE_WAIT;
    return handle->link.client.flags & FLAG_IN_JOB ? CLOSE_FINALIZE : mode;
}

static void close_log(struct handle *handle, struct error *verdict)
{
    struct error error;
    struct team *team = &handle->team;
    const struct board *board = handle->link.board;
    writer_seal(handle);
    /* The strictest mode wins. A failure is reported when all else is known. */
    int64_t votes[] = {-(int64_t)(verdict->code ? CLOSE_WAIT : own_close_mode(handle)),
                       board->touches != board->explained};
    team_reduce(team, votes, COUNT_OF(votes), MPI_MAX);
    enum close_mode mode = handle->settings.close = (enum close_mode) - votes[0];
    /* Unstaged handles may have written or cut the file too, and they do not touch the board. */
    if ((votes[1] || mode != CLOSE_WAIT) && team->node_rank == 0)
        write_explain(handle);
    waiting_begin(handle, "close", true);
    uint32_t flags = mode == CLOSE_WAIT ? 0 : FLAG_NO_WAIT;
    note(verdict, link_request(handle, MESSAGE_CLOSE, flags, &error), &error);
}

static void report(struct handle *handle, bool together)
{
    struct tally *tally = &handle->tally;
    if (together) {
        team_reduce(&handle->team, (int64_t *)&tally->sums, sizeof tally->sums / sizeof(int64_t),
                    MPI_SUM);
        team_reduce(&handle->team, (int64_t *)&tally->times, sizeof tally->times / sizeof(int64_t),
                    MPI_MAX);
    }
    if (together ? handle->team.rank == 0 : tally->times.write_ns > 0)
        report_file(handle->path, tally, &handle->settings, handle->team.nodes,
                    handle->domain_size);
    *tally = (struct tally){0};
}

static int close_tracked(struct handle *handle)
{
    int64_t began_ns = now_ns();
    struct error verdict = {0};
    flush_direct(handle, &verdict);
    if (handle->marked)
        mark_review(handle);
    if (handle->kind == HANDLE_STAGED)
        close_log(handle, &verdict);
    int result = team_agree(&handle->team, &verdict);
    waiting_end(handle);
    /* The mount may have cached the size from before the other nodes were done. */
    if (result == 0 && handle_is_spread(handle) && handle->settings.close == CLOSE_WAIT &&
        handle->team.node_rank == 0)
        (void)sys_fresh_size(handle->target);
    if (result == 0 && handle->kind == HANDLE_STAGED && handle->settings.close != CLOSE_WAIT)
        early_add(handle, handle->settings.close == CLOSE_FINALIZE);
    handle->tally.times.close_ns += now_ns() - began_ns;
    report(handle, true);
    return result < 0 ? handle_fail_together(handle, &verdict) : MPI_SUCCESS;
}

int serve_close(struct handle *handle, word *arguments)
{
    unguarded++;
    pthread_mutex_lock(&handle->lock);
    int class = handle->kind == HANDLE_WATCHED ? MPI_SUCCESS : close_tracked(handle);
    if (handle->kind == HANDLE_WATCHED)
        report(handle, false);
    pthread_mutex_unlock(&handle->lock);
    MPI_File file = handle->file;
    handle_delist(handle);
    pthread_mutex_lock(&handle->lock);
    handle_free(handle);
    unguarded--;
    if (class != MPI_SUCCESS)
        mpi_raise(file, class);
    int code = forward(CALL_File_close, arguments);
    return class != MPI_SUCCESS ? class : code;
}

struct finish {
    int class;
    bool waited;
};

/* A file that is still open may yet be closed, by a callback within MPI_Finalize. */
static int finish_open_file(struct handle *handle, void *context)
{
    struct finish *finish = context;
    struct error verdict = {0}, error;
    flush_direct(handle, &verdict);
    if (handle->kind == HANDLE_STAGED) {
        finish->waited = true;
        waiting_begin(handle, "MPI_Finalize", false);
        note(&verdict, link_request(handle, MESSAGE_FENCE, FLAG_SYNC, &error), &error);
        waiting_end(handle);
    }
    if (verdict.code)
        finish->class = handle_fail(handle, &verdict);
    report(handle, false);
    return 0;
}

int serve_finalize(void)
{
    int64_t began_ns = now_ns();
    struct finish finish = {MPI_SUCCESS, false};
    (void)handle_each(NULL, finish_open_file, &finish);
    int class = early_finish(&finish.waited);
    class = class != MPI_SUCCESS ? class : finish.class;
    report_finish(finish.waited ? now_ns() - began_ns : 0);
    /* Of MPI's handlers, only a communicator's ends the job with a failure under every MPI. */
    if (class != MPI_SUCCESS && mpi_has_world())
        PMPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
    return class;
}
