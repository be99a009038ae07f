#include "daemon/server/commands.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "daemon/file/copy.h"
#include "daemon/file/draining.h"
#include "daemon/file/handles.h"
#include "daemon/file/reports.h"
#include "daemon/server/status.h"

#include <errno.h>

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
    connection->server->files.paused = paused;
    say(SAY_INFO, "background draining is %s", paused ? "paused" : "resumed");
    file_wake_all(&connection->server->files);
    connection_verdict(connection, NULL);
    return 0;
}

static int need_closed(struct file *file, struct error *error)
{
    handles_end_dead(file);
    if (file->state == FILE_OPEN)
        return error_set(error, EBUSY, "a job still has it open");
    if (file->copy)
        return error_set(error, EBUSY, "its logs are being written to %s", copy_path(file));
    return 0;
}

static int discard(struct connection *connection, struct file *file, struct error *error)
{
    if (need_closed(file, error) < 0)
        return -1;
    connection_wait(connection, WAIT_DISCARD, file);
    file_discard(file);
    reports_retry_now(file);
    /* At once, so that no request finds an unreadable entry's blank board in another state. */
    file_advance(file);
    return 0;
}

static int copy(struct connection *connection, struct file *file, const char *path,
                struct error *error)
{
    if (*path != '/')
        return error_set(error, EINVAL, "the path to write to must be absolute");
    if (file->state == FILE_UNREADABLE)
        return error_set(error, EBADMSG, "%s", file->health.error.text);
    if (need_closed(file, error) < 0 || copy_begin(file, path, error) < 0)
        return -1;
    connection_wait(connection, WAIT_COPY, file);
    return 0;
}

static int recover(struct connection *connection, struct file *file, const struct message *request,
                   struct error *error)
{
    bool force = request->flags & FLAG_FORCE;
    if (*request->text)
        return copy(connection, file, request->text, error);
    if (force && file_state_is_finished(file->state) && file_has_loss(file))
        return discard(connection, file, error);

    draining_retry_now(file);
    reports_retry_now(file);
    reports_forget_failures(file); /* or the answer would not wait for the ledger */
    connection_wait(connection, WAIT_RECOVERY, file);
    if (force)
        draining_force(file, connection->waiter.ticket);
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
    struct file *file = file_find(&connection->server->files, request->entry);
    if (!file)
        return error_set(error, ENOENT, "the daemon has no logs of it");
    file_wake(file);
    return request->type == MESSAGE_DISCARD ? discard(connection, file, error)
                                            : recover(connection, file, request, error);
}
