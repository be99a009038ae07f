#include "interpose/file/early.h"

#include "interpose/file/await_plan.h"
#include "interpose/file/closed.h"

#include <errno.h>

enum { MOST_FILES = 128 };

/* A ledger that has gone was finished by all nodes, or was given up by someone who was told. */
static void reap(struct closed *closed, void *context)
{
    (void)context;
    if (closed->failure.code || ledger_exists(&closed->file.ledger) != 0)
        return;
    closed_release(closed);
    closed->owed = false;
}

bool early_has_room(void)
{
    if (closed_count() >= MOST_FILES / 8)
        closed_each(NULL, NULL, reap, NULL);
    return closed_count() < MOST_FILES;
}

/* Another open on the node may have joined this one. A wait for the plan would wait for its close.
 */
static bool is_closed_by_all(const struct board *board)
{
    for (uint32_t i = 0; i < board_slots(board); i++)
        if (board->slot[i].state == SLOT_OPEN || board->slot[i].state == SLOT_ABORTED)
            return false;
    return true;
}

void early_add(struct pfs_file *file, const struct link *link, const struct team *team,
               bool awaited, struct rename_order renames)
{
    struct closed *closed = closed_new(file, team->nodes > 1);
    if (!closed) {
        say(SAY_ERROR, "%s: out of memory; use `spillway wait` to learn its outcome", file->path);
        return;
    }
    closed->owed = closed->awaited = awaited;
    closed->renames = renames;
    closed->renames.defers &= is_closed_by_all(link->board);
    closed->place = link->client.place;
    closed->entry = link->entry;
    closed->node = team->node;
    closed->speaks = team->node_rank == 0;
    closed->notice.what = "MPI_Finalize or open";
    closed_add(closed);
}

static void tick(void *context, const struct message *progress)
{
    struct closed *closed = context;
    team_progress(&(struct team){.comm = MPI_COMM_NULL});
    if (closed->speaks)
        notice_tell_of_daemon(&closed->notice, closed->file.path, &closed->place, progress);
}

/* A daemon forgets a file that it has finished, but so does one whose logs were thrown away. */
static void check_page(struct closed *closed)
{
    struct ledger ledger;
    struct ledger_page page;
    struct error ignored;
    if (ledger_open(&closed->file.ledger, &ledger, &ignored) < 0)
        return;
    if (ledger.header.open_id == closed->file.open_id &&
        ledger_read_page(&ledger, closed->node, &page, &ignored) == 0 && page.state != NODE_DONE)
        error_set(&closed->failure, EIO, "its logs are gone from %s, undrained",
                  closed->place.path);
    ledger_close(&ledger);
}

static void await_outcome(struct closed *closed)
{
    struct message request, reply;
    struct client client;
    struct error error;
    message_init(&request, MESSAGE_AWAIT);
    request.entry = closed->entry;
    client_init(&client, &closed->place, closed->file.timeout_ms);
    client.tick = tick;
    client.context = closed;
    closed->notice.began_ms = now_ms();
    if (client_ask(&client, CLIENT_START, &request, &reply, &error) < 0)
        closed->failure = error;
    else if (reply.flags & FLAG_UNKNOWN)
        check_page(closed);
    else if (reply.code)
        error_set(&closed->failure, reply.code, "%s", reply.text);
}

static void settle(struct closed *closed, void *context)
{
    struct error *error = context;
    if (closed->owed && !closed->failure.code)
        await_outcome(closed);
    if (closed->owed && closed->failure.code)
        *error = closed->failure;
    closed->owed = false;
}

int early_settle(const struct pfs_file *file, struct error *error)
{
    error->code = 0;
    closed_each(closed_is_file, file, settle, error);
    return error->code ? error_wrap(error, "its last close has failed") : 0;
}

static bool is_owed(const struct closed *closed, const void *key)
{
    (void)key;
    return closed->owed || closed->plan_owed;
}

/* On every rank that knows, since the first to raise it may end the job. */
static void tell(struct finish *result, const struct closed *closed, const struct error *failure)
{
    say(SAY_ERROR, "%s: %s", closed->file.path, failure->text);
    if (result->class == MPI_SUCCESS)
        result->class = mpi_class_of(failure->code);
}

static void finish_plan(struct finish *result, struct closed *closed)
{
    const struct pfs_file *file = &closed->file;
    struct team alone = {.comm = MPI_COMM_NULL};
    struct plan_wait wait = {
        .team = &alone, .what = "MPI_Finalize", .timeout_ms = file->timeout_ms};
    struct error error;
    if (!closed->dropped.code &&
        await_plan(&wait, &file->ledger, file->open_id, file->path, &error) == PLAN_BLOCKED) {
        error_wrap(&error, "the renames and deletions that wait for it are not done");
        tell(result, closed, &error);
    } else if (closed->dropped.code) {
        tell(result, closed, &closed->dropped);
    }
}

static void finish(struct closed *closed, void *context)
{
    struct finish *result = context;
    if (closed->owed && !closed->failure.code)
        await_outcome(closed);
    if (closed->owed && closed->failure.code)
        tell(result, closed, &closed->failure);
    if (closed->plan_owed)
        finish_plan(result, closed);
    closed->owed = closed->plan_owed = false;
    result->waited = true;
}

struct finish early_finish(void)
{
    struct finish result = {MPI_SUCCESS, false};
    closed_each(is_owed, NULL, finish, &result);
    return result;
}
