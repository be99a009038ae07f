#include "daemon/server/connection.h"

#include "common/base/sys.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HELLO_PATIENCE_MS = 5000, MOST_UNREAD = 16 * 1024 };

static struct connection_list *list_of(struct connection *connection)
{
    return connection->wait == WAIT_ROOM ? &connection->server->wanting_room
                                         : &connection->awaited->waiters;
}

static void end_wait(struct connection *connection)
{
    if (connection->wait != WAIT_NONE)
        TAILQ_REMOVE(list_of(connection), connection, link);
    connection->wait = WAIT_NONE;
    connection->awaited = NULL;
    connection->tell = false;
    uv_timer_stop(&connection->timer);
}

void connection_detach(struct connection *connection)
{
    struct file *file = connection->file;
    if (!file)
        return;
    file->connected[connection->slot] = false;
    file->connections--;
    connection->file = NULL;
    file_wake(file);
}

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    if (--connection->open_handles > 0)
        return;
    struct server *server = connection->server;
    /* Unread packets may hold descriptors, and closing those can block. */
    int unread = 0;
    if (ioctl(connection->socket, SIOCINQ, &unread) == 0 && unread == 0)
        close(connection->socket);
    else
        pool_close(&server->pool, 0, connection->socket);
    free(connection);
    server->connections--;
    server_review(server);
}

static void drop(struct connection *connection)
{
    if (connection->awaited)
        file_wake(connection->awaited);
    end_wait(connection);
    connection_detach(connection);
    shutdown(connection->socket, SHUT_RDWR);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    uv_close((uv_handle_t *)&connection->timer, on_closed);
}

void connection_reply(struct connection *connection, struct message *reply, int fd)
{
    struct message_fds fds = {fd >= 0, {fd}};
    end_wait(connection);
    /* A client that does not read is cut off. A rank then reconnects and asks again. */
    if (message_send(connection->socket, reply, &fds) < 0)
        shutdown(connection->socket, SHUT_RDWR);
}

void connection_verdict(struct connection *connection, const struct error *error)
{
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    if (error) {
        reply.code = error->code;
        text_copy(reply.text, sizeof reply.text, error->text);
    }
    connection_reply(connection, &reply, -1);
}

static void on_heartbeat(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    struct file *file = connection->awaited;
    struct message beat;
    message_init(&beat, MESSAGE_PROGRESS);
    beat.progress.pending_bytes = file_pending_bytes(file);
    beat.progress.drained_bytes = file_staged_bytes(file) - beat.progress.pending_bytes;
    /* Beats pile up at a suspended client, and must leave room for the reply. */
    int unread = 0;
    if (ioctl(connection->socket, SIOCOUTQ, &unread) < 0 || unread < MOST_UNREAD)
        (void)message_send(connection->socket, &beat, NULL);
    if (connection->wait == WAIT_ROOM)
        file_wake(file);
}

void connection_wait(struct connection *connection, enum wait wait, struct file *file)
{
    connection->wait = wait;
    connection->awaited = file;
    TAILQ_INSERT_TAIL(list_of(connection), connection, link);
    uint64_t period = (uint64_t)connection->heartbeat_ms;
    uv_timer_start(&connection->timer, on_heartbeat, period, period);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct connection *connection = poll->data;
    struct message request;
    struct message_fds fds;
    struct error error;
    bool received = message_receive(connection->socket, &request, &fds, &error) == 0;
    bool fatal = !received && (error.code != EAGAIN || status < 0);
    if (received && request_serve(connection, &request, &fds, &error) < 0) {
        fatal = error.code == EPROTO;
        if (!fatal)
            connection_verdict(connection, &error);
    }
    uint64_t device = connection->file ? connection->file->store.identity.device : 0;
    for (int i = 0; i < fds.count; i++)
        pool_close(&connection->server->pool, device, fds.fd[i]);
    if (fatal && error.code == EPROTO) {
        say_once(SAY_WARN, "refused a client: %s", error.text);
        connection_verdict(connection, &error);
    }
    if (fatal)
        drop(connection);
}

static void on_mute(uv_timer_t *timer)
{
    struct connection *connection = timer->data;
    char byte;
    /* The daemon may be the one that was stalled. */
    if (recv(connection->socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0)
        drop(connection);
}

static bool is_welcome(const struct server *server, int socket, struct error *error)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        (peer.uid != geteuid() && peer.uid != 0))
        error_set(error, EACCES, "this daemon serves another user");
    else if (server->connections >= server->most_connections)
        error_set(error, EMFILE, "the daemon already has %d connections", server->connections);
    else
        return true;
    return false;
}

void connection_accept(struct server *server, int socket)
{
    struct error error = {ENOMEM, "the daemon is out of memory"};
    struct connection *connection =
        is_welcome(server, socket, &error) ? calloc(1, sizeof *connection) : NULL;
    if (!connection || uv_poll_init(&server->loop, &connection->poll, socket) != 0) {
        struct message refusal;
        message_init(&refusal, MESSAGE_REPLY);
        refusal.code = error.code;
        text_copy(refusal.text, sizeof refusal.text, error.text);
        (void)message_send(socket, &refusal, NULL);
        pool_close(&server->pool, 0, socket);
        free(connection);
        return;
    }
    connection->server = server;
    connection->socket = socket;
    connection->open_handles = 2;
    uv_timer_init(&server->loop, &connection->timer);
    connection->poll.data = connection->timer.data = connection;
    uv_poll_start(&connection->poll, UV_READABLE, on_readable);
    uv_timer_start(&connection->timer, on_mute, HELLO_PATIENCE_MS, 0);
    server->connections++;
}
