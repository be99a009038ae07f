#include "daemon/server/clients.h"

#include "common/base/say.h"
#include "daemon/server/requests.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HELLO_PATIENCE_MS = 5000 };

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
        pool_close(&server->files.pool, 0, connection->socket);
    free(connection);
    server->connections--;
    server_review(server);
}

static void drop(struct connection *connection)
{
    if (connection->waiter.file)
        file_wake(connection->waiter.file);
    waiter_end(&connection->waiter);
    connection_detach(connection);
    accounts_part(&connection->server->accounts, &connection->member);
    shutdown(connection->socket, SHUT_RDWR);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    uv_close((uv_handle_t *)&connection->timer, on_closed);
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
        pool_close(&connection->server->files.pool, device, fds.fd[i]);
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
    else if (!server_has_room(server, false))
        error_set(error, EAGAIN, "the daemon already has %d connections", server->connections);
    else
        return true;
    return false;
}

void clients_accept(struct server *server, int socket)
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
        pool_close(&server->files.pool, 0, socket);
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
