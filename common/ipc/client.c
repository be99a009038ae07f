#include "common/ipc/client.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "common/ipc/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void client_init(struct client *client, const struct place *place, int64_t timeout_ms)
{
    *client =
        (struct client){.place = *place, .timeout_ms = timeout_ms, .socket = -1, .control = -1};
}

void client_close(struct client *client)
{
    sys_close(&client->socket);
    sys_close(&client->control);
}

static void tick(struct client *client, const struct message *progress)
{
    if (client->tick)
        client->tick(client->context, progress);
}

/* A client that ticks speaks for itself. */
static void tell_of_wait(const struct client *client, int64_t waited_ms)
{
    if (!client->tick && waited_ms > CLIENT_QUIET_MS)
        say_once(SAY_WARN, "waiting for the daemon of %s to answer", client->place.path);
}

static int fail_silent(struct client *client, struct error *error)
{
    char host[HOST_SIZE];
    sys_host_name(host);
    client_close(client);
    return error_set(error, ETIMEDOUT, "the daemon on %s (%s) has been silent for %s", host,
                     client->place.path, text_duration((double)client->timeout_ms / 1000).text);
}

/* Waits a little for the socket. Returns the time to count as silence: a process that was itself
 * suspended, as a scheduler may do to a whole job, has not been listening. */
static int64_t rest(struct client *client, short events, const struct message *progress)
{
    struct pollfd ready = {.fd = client->socket, .events = events};
    int64_t began = now_ms();
    if (poll(&ready, 1, client->tick ? 1 : 100) <= 0)
        tick(client, progress);
    return MIN(now_ms() - began, 250);
}

int client_send(struct client *client, const struct message *request, const struct message_fds *fds,
                struct error *error)
{
    for (int64_t silence = 0; message_send(client->socket, request, fds) < 0;) {
        if (errno != EAGAIN && errno != EINTR && errno != ETOOMANYREFS) {
            client_close(client);
            return error_set(error, ECONNRESET, "the daemon went away");
        }
        if (silence > client->timeout_ms)
            return fail_silent(client, error);
        silence += rest(client, POLLOUT, NULL);
        tell_of_wait(client, silence);
    }
    return 0;
}

int client_receive(struct client *client, struct message *reply, struct message_fds *fds,
                   struct error *error)
{
    struct message progress;
    bool has_progress = false;
    for (int64_t silence = 0; silence <= client->timeout_ms;) {
        struct message_fds received;
        int result = message_receive(client->socket, reply, &received, error);
        bool is_reply = result == 0 && reply->type == MESSAGE_REPLY;
        if (is_reply && fds)
            *fds = received;
        else
            message_fds_close(&received);
        if (is_reply)
            return 0;
        if (result == 0) {
            progress = *reply;
            has_progress = true;
            silence = 0;
            tick(client, &progress);
        } else if (error->code == EAGAIN) {
            silence += rest(client, POLLIN, has_progress ? &progress : NULL);
            tell_of_wait(client, silence);
        } else {
            client_close(client);
            return error_wrap(error, "lost the daemon");
        }
    }
    return fail_silent(client, error);
}

int client_call(struct client *client, const struct message *request, struct message *reply,
                struct message_fds *reply_fds, struct error *error)
{
    if (client_send(client, request, NULL, error) < 0)
        return -1;
    return client_receive(client, reply, reply_fds, error);
}

static int say_hello(struct client *client, struct error *error)
{
    struct message request, reply;
    struct message_fds fds;
    message_init(&request, MESSAGE_HELLO);
    request.hello.timeout_ms = client->timeout_ms;
    /* A peer that has already hung up may have left its reason. */
    if (message_send(client->socket, &request, NULL) < 0 && errno != EPIPE &&
        client_send(client, &request, NULL, error) < 0)
        return -1;
    if (client_receive(client, &reply, &fds, error) < 0)
        return -1;
    if (reply.code || fds.count != 1) {
        message_fds_close(&fds);
        client_close(client);
        return error_set(error, reply.code ? reply.code : EPROTO, "the daemon refused: %s",
                         reply.text);
    }
    client->flags = reply.flags;
    client->pid = (pid_t)reply.hello.pid;
    text_copy(client->folder, sizeof client->folder, reply.text);
    client->control = fds.fd[0];
    return 0;
}

/* Each `reach` connects, or returns 0 with no socket if it is worth trying again. */

static int reach_service(struct client *client, enum client_start start, struct error *error)
{
    char path[PATH_MAX];
    text_copy(path, sizeof path, client->place.path);
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    int directory = open(!slash ? "." : *path ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0)
        client->socket = socket_connect(directory, slash ? slash + 1 : path);
    sys_close(&directory);
    if (client->socket >= 0 || errno == EAGAIN)
        return 0;
    if (errno != ENOENT && errno != ECONNREFUSED)
        return error_system(error, "cannot reach the service at %s", client->place.path);
    struct service service;
    if (start == CLIENT_START || service_find(client->place.path, &service))
        return 0;
    return error_set(error, ECONNREFUSED, "the service at %s does not run", client->place.path);
}

static int open_folder(const char *path, enum client_start start, struct error *error)
{
    if (start == CLIENT_START || geteuid() != 0)
        return folder_open(path, start == CLIENT_START, error);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 ? error_system(error, "cannot use the spool folder %s", path) : folder;
}

/* Root visits other users' folders, where the socket could be a link to someone else's. */
static bool is_owners(int socket, int folder)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct stat status;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           fstat(folder, &status) == 0 && peer.uid == status.st_uid;
}

static int reach_folder(struct client *client, enum client_start start, struct error *error)
{
    const char *path = client->place.path;
    int folder = open_folder(path, start, error);
    if (folder < 0 && (error->code != ENOENT || start == CLIENT_START))
        return -1;
    int result = 0;
    if (folder >= 0)
        client->socket = socket_connect(folder, FOLDER_SOCKET);
    if (folder >= 0 && client->socket < 0 && errno != ENOENT && errno != ECONNREFUSED &&
        errno != EAGAIN)
        result = error_system(error, "cannot reach the daemon of %s", path);
    else if (client->socket < 0 && (folder < 0 || !folder_is_served(folder)))
        result = start == CLIENT_START
                     ? spawn_daemon(path, client->timeout_ms, error)
                     : error_set(error, ECONNREFUSED, "no daemon serves %s", path);
    if (client->socket >= 0 && !is_owners(client->socket, folder)) {
        client_close(client);
        result = error_set(error, EPERM, "the socket in %s is not its owner's", path);
    }
    sys_close(&folder);
    return result;
}

int client_connect(struct client *client, enum client_start start, struct error *error)
{
    client_close(client);
    int64_t began = now_ms();
    for (int attempt = 0; attempt < 2 || now_ms() - began < client->timeout_ms; attempt++) {
        if ((client->place.service ? reach_service : reach_folder)(client, start, error) < 0)
            return -1;
        if (client->socket >= 0) {
            if (say_hello(client, error) == 0)
                return 0;
            if (error->code != ECONNRESET)
                return -1;
        }
        tick(client, NULL);
        tell_of_wait(client, now_ms() - began);
        sys_sleep_ms(MIN(attempt, 20));
    }
    return fail_silent(client, error);
}

int client_ask(struct client *client, enum client_start start, const struct message *request,
               struct message *reply, struct error *error)
{
    int64_t first_loss_ms = 0;
    for (int losses = 0;; losses++) {
        int result = client_connect(client, start, error);
        if (result == 0)
            result = client_call(client, request, reply, NULL, error);
        client_close(client);
        if (result == 0 || (error->code != ECONNRESET && error->code != EAGAIN))
            return result;
        if (!client_should_retry(client, losses, &first_loss_ms, error))
            return -1;
    }
}

bool client_should_retry(const struct client *client, int losses, int64_t *first_loss_ms,
                         struct error *error)
{
    enum { MOST_LOSSES = 20 };
    if (losses == 0)
        *first_loss_ms = now_ms();
    if (losses > MOST_LOSSES && now_ms() - *first_loss_ms > client->timeout_ms) {
        error_wrap(error, "the daemon of %s keeps failing", client->place.path);
        return false;
    }
    sys_sleep_ms(MIN(losses, 50));
    return true;
}
