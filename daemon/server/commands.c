/* The requests of the `spillway` command. */
#include "common/base/sys.h"
#include "daemon/server/connection.h"
#include "daemon/server/status.h"

#include <errno.h>
#include <string.h>

static int send_status(struct connection *connection, struct error *error)
{
    int fd = status_export(connection->server, error);
    if (fd < 0)
        return -1;
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    connection_reply(connection, &reply, fd);
    sys_close(&fd);
    return 0;
}

static int set_paused(struct connection *connection, bool paused)
{
    connection->server->paused = paused;
    say(SAY_INFO, "background draining is %s", paused ? "paused" : "resumed");
    files_wake(connection->server);
    connection_verdict(connection, NULL);
    return 0;
}

static int need_closed(struct file *file, struct error *error)
{
    file_check_ranks(file);
    if (file->handles > 0)
        return error_set(error, EBUSY, "a job still has it open");
    if (file->copy_to)
        return error_set(error, EBUSY, "its logs are being written to %s", file->copy_to);
    return 0;
}

static int abandon(struct connection *connection, struct file *file, struct error *error)
{
    if (need_closed(file, error) < 0)
        return -1;
    connection->size = file_pending_bytes(file);
    file->abandoned = true;
    file->post_retry_ms = 0;
    connection_wait(connection, WAIT_GONE, file);
    return 0;
}

static int copy(struct connection *connection, struct file *file, const char *path,
                struct error *error)
{
    if (*path != '/')
        return error_set(error, EINVAL, "the path to write to must be absolute");
    if (file->unreadable)
        return error_set(error, EBADMSG, "%s", file->error.text);
    if (need_closed(file, error) < 0)
        return -1;
    if (!(file->copy_to = strdup(path)))
        return error_set(error, ENOMEM, "the daemon is out of memory");
    batch_task_cancel(file->batch);
    connection_wait(connection, WAIT_COPY, file);
    return 0;
}

static int recover(struct connection *connection, struct file *file, const struct message *request,
                   struct error *error)
{
    bool force = request->flags & FLAG_FORCE;
    if (*request->text)
        return copy(connection, file, request->text, error);
    if (force && file->finished && file_has_loss(file))
        return abandon(connection, file, error);

    file->retry_ms = file->post_retry_ms = 0;
    file->post_failures = 0; /* or the answer would not wait for the ledger */
    connection->ticket = ++file->drains.asked;
    if (force)
        file->force_ticket = connection->ticket;
    connection->size = file_pending_bytes(file);
    connection_wait(connection, WAIT_OUTCOME, file);
    connection->tell = true;
    return 0;
}

int command_serve(struct connection *connection, const struct message *request, struct error *error)
{
    switch (request->type) {
    case MESSAGE_STATUS:
        return send_status(connection, error);
    case MESSAGE_PAUSE:
    case MESSAGE_RESUME:
        return set_paused(connection, request->type == MESSAGE_PAUSE);
    case MESSAGE_RECOVER:
    case MESSAGE_DISCARD:
        break;
    default:
        return error_set(error, EPROTO, "request %u needs a handle", request->type);
    }
    struct file *file = file_find(connection->server, request->entry);
    if (!file)
        return error_set(error, ENOENT, "the daemon has no logs of it");
    file_wake(file);
    return request->type == MESSAGE_DISCARD ? abandon(connection, file, error)
                                            : recover(connection, file, request, error);
}
