/* Nothing in a request is trusted beyond its own file. */
#include "daemon/server/requests.h"

#include "common/base/sys.h"
#include "daemon/file/draining.h"
#include "daemon/file/handles.h"
#include "daemon/file/lifetime.h"
#include "daemon/file/log_flush.h"
#include "daemon/file/owed_flush.h"
#include "daemon/file/reports.h"
#include "daemon/server/backpressure.h"
#include "daemon/server/commands.h"

#include <errno.h>
#include <unistd.h>

enum { LONGEST_HEARTBEAT_MS = 250 };

static int greet(struct connection *connection, const struct message *request)
{
    const struct server *server = connection->server;
    connection->heartbeat_ms = MIN(MAX(request->hello.timeout_ms / 5, 10), LONGEST_HEARTBEAT_MS);
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.hello.pid = getpid();
    if (server->options.on_demand)
        reply.flags = FLAG_ON_DEMAND | (*sys_job_id() ? FLAG_IN_JOB : 0);
    reply.flags |= FLAG_FLUSH | FLAG_BY_INODE | FLAG_LEASES | FLAG_PLANS | FLAG_BIDS;
    reply.flags |= server->accounts.files ? FLAG_ACCOUNTS : 0;
    text_copy(reply.text, sizeof reply.text, server->options.folder);
    connection_reply(connection, &reply, server->control_fd);
    return 0;
}

/* A rank sends those of the target and its directory. The file takes the ones that it lacks. */
static void take_descriptors(struct file *file, struct message_fds *fds)
{
    if (fds->count != 2)
        return;
    batch_task_offer_target(file->batch, &fds->fd[0]);
    if (file->directory < 0) {
        file->directory = fds->fd[1];
        fds->fd[1] = -1;
    }
}

static int give_log(struct connection *connection, struct file *file, uint32_t flags,
                    struct error *error)
{
    uint32_t slot;
    int fd = handles_add(file, &slot, error);
    if (fd < 0) {
        file_wake(file);
        return -1;
    }
    connection_attach(connection, file, slot);
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.flags = flags;
    reply.entry = file->store.identity.id;
    reply.slot = slot;
    reply.attach.open_id = file->store.identity.open_id;
    connection_reply(connection, &reply, fd);
    sys_close(&fd);
    return 0;
}

/* The newest entry of that file for which `suits` holds. */
static struct file *find_inode(struct server *server, uint64_t device, uint64_t inode,
                               bool (*suits)(struct file *file))
{
    struct file *file;
    TAILQ_FOREACH_REVERSE(file, &server->files.list, file_list, link)
    {
        const struct identity *identity = &file->store.identity;
        if (identity->device == device && identity->inode == inode && suits(file))
            break;
    }
    return file;
}

static bool is_joinable(struct file *file)
{
    handles_end_dead(file);
    return file->state == FILE_OPEN && file->store.identity.nodes == 1 &&
           file->health.state != HEALTH_HELD;
}

static bool has_open(struct server *server, const struct attach_request *wanted)
{
    struct file *file;
    TAILQ_FOREACH(file, &server->files.list, link)
        if (file->store.identity.open_id == wanted->open_id && !file_state_is_finished(file->state))
            break;
    return file != NULL;
}

static int attach(struct connection *connection, const struct message *request,
                  struct message_fds *fds, struct error *error)
{
    const struct attach_request *wanted = &request->attach;
    if (fds->count != 2)
        return error_set(error, EPROTO, "an attach came without its descriptors");
    struct file *file = wanted->nodes != 1 ? NULL
                                           : find_inode(connection->server, wanted->device,
                                                        wanted->inode, is_joinable);
    /* An attach that is repeated after a crash may have left an entry, which would take this open's
     * ledger for its own. */
    if ((file && !file->store.board->active) || has_open(connection->server, wanted))
        return error_set(error, EAGAIN, "another handle is just opening it");
    bool joined = file != NULL;
    if (!file && !(file = lifetime_create(&connection->server->files, request, error)))
        return -1;
    if (!joined || file->directory < 0)
        take_descriptors(file, fds);
    return give_log(connection, file, joined ? FLAG_JOINED : 0, error);
}

static int reattach(struct connection *connection, struct file *file, const struct message *request,
                    struct message_fds *fds, struct error *error)
{
    const struct board *board = file->store.board;
    struct error complaint;
    if (file->state == FILE_UNREADABLE && file_complaint(file, &complaint))
        return error_set(error, EIO, "%s", complaint.text);
    if (request->slot >= board_slots(board) || board->slot[request->slot].state == SLOT_ABORTED)
        return error_set(error, EINVAL, "the daemon knows no such log");
    if (handles_is_connected(file, (uint32_t)request->slot))
        return error_set(error, EAGAIN, "the log's last connection is still open");
    if (!file_state_is_kept(file->state))
        take_descriptors(file, fds);
    /* What failed for want of the descriptors may work now. */
    reports_retry_now(file);
    draining_retry_now(file);
    connection_attach(connection, file, (uint32_t)request->slot);
    connection_verdict(connection, NULL);
    return 0;
}

static int await(struct connection *connection, enum wait_kind kind, struct file *file)
{
    connection_wait(connection, kind, file);
    file_advance(file);
    return 0;
}

/* Logs that are stuck, with their job gone, are the ledger's to report when the file is opened. */
static bool is_observable(struct file *file)
{
    return file->store.board->active && !file_state_is_finished(file->state) &&
           (file->state == FILE_OPEN || !health_is_stuck(file->health.state));
}

static int observe(struct connection *connection, const struct message *request)
{
    struct file *file = find_inode(connection->server, request->observe.device,
                                   request->observe.inode, is_observable);
    struct range range = {request->observe.start, request->observe.end};
    /* With no rank left to explain it, a write anywhere in the file would have the logs held. And
     * with no descriptor, only a drain tells whether the inode's number is still this file's. */
    if (file && file->state != FILE_OPEN && (range.start < range.end || file->directory < 0))
        range = (struct range){0, INT64_MAX};
    if (file && board_overlaps(file->store.board, range)) {
        connection->server->fences++;
        return await(connection, WAIT_FENCE, file);
    }
    if (file && (request->flags & FLAG_POLL)) {
        reports_listen_now(file);
        file_wake(file);
    }
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.observe.end = file ? board_pending_end(file->store.board) : 0;
    connection_reply(connection, &reply, -1);
    return 0;
}

static int request_segment(struct connection *connection, const struct message *request,
                           struct error *error)
{
    const struct slot *slot = &connection->file->store.board->slot[connection->slot];
    uint64_t sequence = request->segment.sequence, current = log_sequence(slot->tail);
    if (slot->state != SLOT_OPEN || sequence < current || sequence > current + 1 ||
        sequence >= UINT32_MAX - 1)
        return error_set(error, EINVAL, "that segment is not the log's next");
    backpressure_request(connection, sequence, request->segment.size,
                         !(request->flags & FLAG_NO_WAIT));
    return 0;
}

static int close_log(struct connection *connection, const struct message *request,
                     struct message_fds *fds)
{
    struct file *file = connection->file;
    if ((request->flags & FLAG_FLUSH) && file->state == FILE_OPEN)
        owed_flush_add(file, fds->count > 0 ? &fds->fd[0] : &(int){-1});
    handles_end(file, connection->slot, SLOT_CLOSED);
    connection_detach(connection);
    /* What is already known to have failed is reported now, however early the close. */
    if (!(request->flags & FLAG_NO_WAIT) || reports_is_shared(file) ||
        health_is_stuck(file->health.state) || file_has_loss(file))
        return await(connection, WAIT_OUTCOME, file);
    draining_note_early_close(file, request->flags & FLAG_PLANS);
    if (request->flags & FLAG_PLANS)
        log_flush_await_plan(file);
    return await(connection, WAIT_TRUE_PAGE, file);
}

static int share_leases(struct connection *connection, struct message_fds *fds, struct error *error)
{
    struct message reply;
    int fd = reports_share_leases(connection->file, fds->count == 1 ? fds->fd[0] : -1);
    if (fd < 0)
        return error_set(error, EBADF, "the daemon holds no lock on the ledger");
    message_init(&reply, MESSAGE_REPLY);
    connection_reply(connection, &reply, fds->count == 1 ? -1 : fd);
    file_advance(connection->file);
    return 0;
}

static int serve_handle(struct connection *connection, const struct message *request,
                        struct message_fds *fds, struct error *error)
{
    struct file *file = connection->file;
    switch (request->type) {
    case MESSAGE_ACTIVATE:
        file->store.board->active = true;
        if (fds->count == 1) {
            (void)reports_share_leases(file, fds->fd[0]);
            reports_take_lock(file, &fds->fd[0]);
        }
        return await(connection, WAIT_FIRST_PAGE, file);
    case MESSAGE_LEASES:
        return share_leases(connection, fds, error);
    case MESSAGE_SEGMENT:
        return request_segment(connection, request, error);
    case MESSAGE_WAKE:
        file_advance(file);
        return 0;
    case MESSAGE_FENCE:
        connection->server->fences += !(request->flags & FLAG_SYNC);
        return await(connection, request->flags & FLAG_SYNC ? WAIT_SYNC : WAIT_FENCE, file);
    case MESSAGE_SYNC_LOG:
        return await(connection, WAIT_LOG_FLUSH, file);
    case MESSAGE_CLOSE:
        return close_log(connection, request, fds);
    default:
        return error_set(error, EPROTO, "request %u is not for a handle", request->type);
    }
}

static int serve_entry(struct connection *connection, const struct message *request,
                       struct message_fds *fds, struct error *error)
{
    struct file *file = file_find(&connection->server->files, request->entry);
    if (!file && request->type == MESSAGE_AWAIT) {
        struct message reply;
        message_init(&reply, MESSAGE_REPLY);
        reply.flags = FLAG_UNKNOWN;
        connection_reply(connection, &reply, -1);
        return 0;
    }
    if (!file || (request->type == MESSAGE_JOIN && file->state != FILE_OPEN))
        return error_set(error, ENOENT, "the daemon has no such file");
    if (request->type == MESSAGE_JOIN)
        return give_log(connection, file, 0, error);
    if (request->type == MESSAGE_REATTACH)
        return reattach(connection, file, request, fds, error);
    return await(connection, WAIT_OUTCOME, file);
}

int request_serve(struct connection *connection, const struct message *request,
                  struct message_fds *fds, struct error *error)
{
    if (connection->waiter.kind != WAIT_NONE && request->type != MESSAGE_WAKE)
        return error_set(error, EPROTO, "a request came before the last one was answered");
    if (request->type == MESSAGE_HELLO)
        return greet(connection, request);
    if (!connection->heartbeat_ms)
        return error_set(error, EPROTO, "a connection must begin with HELLO");
    if (connection->file)
        return serve_handle(connection, request, fds, error);
    if ((request->type == MESSAGE_ATTACH || request->type == MESSAGE_JOIN) &&
        !server_has_room(connection->server, true))
        return error_set(error, EMFILE, "the daemon has too many files open");
    switch (request->type) {
    case MESSAGE_ACCOUNT:
        accounts_hear(&connection->server->accounts, &connection->member, request);
        return 0;
    case MESSAGE_OBSERVE:
        return observe(connection, request);
    case MESSAGE_ATTACH:
        return attach(connection, request, fds, error);
    case MESSAGE_JOIN:
    case MESSAGE_REATTACH:
    case MESSAGE_AWAIT:
        return serve_entry(connection, request, fds, error);
    default:
        return command_serve(connection, request, error);
    }
}
