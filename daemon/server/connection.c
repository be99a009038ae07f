#include "daemon/server/connection.h"

#include "daemon/file/handles.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum { MOST_UNREAD = 16 * 1024 };

void connection_attach(struct connection *connection, struct file *file, uint32_t slot)
{
    (void)INVARIANT(!connection->file, NULL);
    connection->file = file;
    connection->slot = slot;
    handles_set_connected(file, slot, true);
    file_wake(file);
}

void connection_detach(struct connection *connection)
{
    struct file *file = connection->file;
    if (!file)
        return;
    handles_set_connected(file, connection->slot, false);
    connection->file = NULL;
    file_wake(file);
}

void connection_reply(struct connection *connection, struct message *reply, int fd)
{
    struct message_fds fds = {fd >= 0, {fd}};
    waiter_end(&connection->waiter);
    uv_timer_stop(&connection->timer);
    /* A client that does not read is cut off. A rank then reconnects and asks again. */
    if (message_send(connection->socket, reply, &fds) < 0)
        shutdown(connection->socket, SHUT_RDWR);
}

static void answer(void *connection, int code, const char *text)
{
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.code = code;
    text_copy(reply.text, sizeof reply.text, text);
    connection_reply(connection, &reply, -1);
}

void connection_verdict(struct connection *connection, const struct error *error)
{
    answer(connection, error ? error->code : 0, error ? error->text : "");
}

static void on_heartbeat(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    struct file *file = connection->waiter.file;
    struct message beat;
    message_init(&beat, MESSAGE_PROGRESS);
    beat.progress.pending_bytes = file_pending_bytes(file);
    beat.progress.drained_bytes = file_staged_bytes(file) - beat.progress.pending_bytes;
    /* Beats pile up at a suspended client, and must leave room for the reply. */
    int unread = 0;
    if (ioctl(connection->socket, SIOCOUTQ, &unread) < 0 || unread < MOST_UNREAD)
        (void)message_send(connection->socket, &beat, NULL);
    if (connection->waiter.kind == WAIT_ROOM)
        file_wake(file);
}

void connection_wait(struct connection *connection, enum wait_kind kind, struct file *file)
{
    connection->waiter.answer = answer;
    connection->waiter.owner = connection;
    waiter_begin(&connection->waiter, kind, file);
    uint64_t period = (uint64_t)connection->heartbeat_ms;
    uv_timer_start(&connection->timer, on_heartbeat, period, period);
}
