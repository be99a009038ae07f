/* The requests of ranks. Nothing in a request is trusted beyond its own file. */
#include "common/base/sys.h"
#include "daemon/server/backpressure.h"
#include "daemon/server/connection.h"

#include <errno.h>
#include <unistd.h>

enum {
    LONGEST_HEARTBEAT_MS = 250,
    CLOSING_MS = 10, /* for the rest of an early close, before a drain fills the link */
};

static int greet(struct connection *connection, const struct message *request)
{
    const struct server *server = connection->server;
    connection->heartbeat_ms = MIN(MAX(request->hello.timeout_ms / 5, 10), LONGEST_HEARTBEAT_MS);
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.hello.pid = getpid();
    if (server->options.on_demand)
        reply.flags = FLAG_ON_DEMAND | (*sys_job_id() ? FLAG_IN_JOB : 0);
    text_copy(reply.text, sizeof reply.text, server->options.folder);
    connection_reply(connection, &reply, server->control_fd);
    return 0;
}

static void bind_slot(struct connection *connection, struct file *file, uint32_t slot)
{
    connection->file = file;
    connection->slot = slot;
    file->connected[slot] = true;
    file->connections++;
    file_wake(file);
}

static int give_log(struct connection *connection, struct file *file, uint32_t flags,
                    struct error *error)
{
    uint32_t slot;
    int fd = file_add_handle(file, &slot, error);
    if (fd < 0) {
        file_wake(file);
        return -1;
    }
    bind_slot(connection, file, slot);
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
    TAILQ_FOREACH_REVERSE(file, &server->files, file_list, link)
    {
        const struct identity *identity = &file->store.identity;
        if (identity->device == device && identity->inode == inode && suits(file))
            break;
    }
    return file;
}

static bool is_joinable(struct file *file)
{
    file_check_ranks(file);
    return file->handles > 0 && file->store.identity.nodes == 1 && file->trouble != TROUBLE_HELD;
}

static bool has_open(struct server *server, const struct attach_request *wanted)
{
    struct file *file;
    TAILQ_FOREACH(file, &server->files, link)
        if (file->store.identity.open_id == wanted->open_id && !file->finished)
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
    if (!file && !(file = file_create(connection->server, request, error)))
        return -1;
    if (!joined || file->directory < 0)
        file_take_descriptors(file, fds);
    return give_log(connection, file, joined ? FLAG_JOINED : 0, error);
}

static int reattach(struct connection *connection, struct file *file, const struct message *request,
                    struct message_fds *fds, struct error *error)
{
    const struct board *board = file->store.board;
    struct error complaint;
    if (file->unreadable && file_complaint(file, &complaint))
        return error_set(error, EIO, "%s", complaint.text);
    if (request->slot >= board_slots(board) || board->slot[request->slot].state == SLOT_ABORTED)
        return error_set(error, EINVAL, "the daemon knows no such log");
    if (file->connected[request->slot])
        return error_set(error, EAGAIN, "the log's last connection is still open");
    if (!file->kept)
        file_take_descriptors(file, fds);
    /* What failed for want of the descriptors may work now. */
    file->post_retry_ms = 0;
    if (file->trouble != TROUBLE_NONE)
        file->retry_ms = 0;
    bind_slot(connection, file, (uint32_t)request->slot);
    connection_verdict(connection, NULL);
    return 0;
}

static int await_drain(struct connection *connection, enum wait wait, struct file *file)
{
    connection->ticket = ++file->drains.asked;
    connection_wait(connection, wait, file);
    file_advance(file);
    return 0;
}

/* Logs that are stuck, with their job gone, are the ledger's to report when the file is opened. */
static bool is_observable(struct file *file)
{
    return file->store.board->active && !file->finished &&
           (file->handles > 0 || file->trouble < TROUBLE_FAILED);
}

static int observe(struct connection *connection, const struct message *request)
{
    struct file *file = find_inode(connection->server, request->observe.device,
                                   request->observe.inode, is_observable);
    struct range range = {request->observe.start, request->observe.end};
    /* With no rank left to explain it, a write anywhere in the file would have the logs held. */
    if (file && file->handles == 0 && range.start < range.end)
        range = (struct range){0, INT64_MAX};
    if (file && board_overlaps(file->store.board, range)) {
        connection->server->fences++;
        return await_drain(connection, WAIT_FENCE, file);
    }
    if (file && (request->flags & FLAG_POLL)) {
        file->bell.listened_ms = 0;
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
    room_request(connection, sequence, request->segment.size, !(request->flags & FLAG_NO_WAIT));
    return 0;
}

static int close_log(struct connection *connection, const struct message *request)
{
    struct file *file = connection->file;
    file_end_handle(file, connection->slot, SLOT_CLOSED);
    connection_detach(connection);
    /* What is already known to have failed is reported now, however early the close. */
    if (!(request->flags & FLAG_NO_WAIT) || file->shared || file->trouble >= TROUBLE_FAILED ||
        file_has_loss(file))
        return await_drain(connection, WAIT_OUTCOME, file);
    if (file->handles == 0)
        file->look_ms = now_ms() + CLOSING_MS;
    connection_verdict(connection, NULL);
    return 0;
}

static int serve_handle(struct connection *connection, const struct message *request,
                        struct error *error)
{
    struct file *file = connection->file;
    switch (request->type) {
    case MESSAGE_ACTIVATE:
        file->store.board->active = true;
        connection_wait(connection, WAIT_POSTED, file);
        break;
    case MESSAGE_SEGMENT:
        return request_segment(connection, request, error);
    case MESSAGE_WAKE:
        break;
    case MESSAGE_FENCE:
        connection->server->fences += !(request->flags & FLAG_SYNC);
        return await_drain(connection, WAIT_FENCE, file);
    case MESSAGE_SYNC_LOG:
        connection->ticket = ++file->syncs.asked;
        connection_wait(connection, WAIT_LOG_SYNC, file);
        break;
    case MESSAGE_CLOSE:
        return close_log(connection, request);
    default:
        return error_set(error, EPROTO, "request %u is not for a handle", request->type);
    }
    file_advance(file);
    return 0;
}

static int serve_entry(struct connection *connection, const struct message *request,
                       struct message_fds *fds, struct error *error)
{
    struct file *file = file_find(connection->server, request->entry);
    if (!file && request->type == MESSAGE_AWAIT) {
        struct message reply;
        message_init(&reply, MESSAGE_REPLY);
        reply.flags = FLAG_UNKNOWN;
        connection_reply(connection, &reply, -1);
        return 0;
    }
    if (!file || (request->type == MESSAGE_JOIN && file->handles == 0))
        return error_set(error, ENOENT, "the daemon has no such file");
    if (request->type == MESSAGE_JOIN)
        return give_log(connection, file, 0, error);
    if (request->type == MESSAGE_REATTACH)
        return reattach(connection, file, request, fds, error);
    return await_drain(connection, WAIT_OUTCOME, file);
}

int request_serve(struct connection *connection, const struct message *request,
                  struct message_fds *fds, struct error *error)
{
    if (connection->wait != WAIT_NONE && request->type != MESSAGE_WAKE)
        return error_set(error, EPROTO, "a request came before the last one was answered");
    if (request->type == MESSAGE_HELLO)
        return greet(connection, request);
    if (!connection->heartbeat_ms)
        return error_set(error, EPROTO, "a connection must begin with HELLO");
    if (connection->file)
        return serve_handle(connection, request, error);
    switch (request->type) {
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
