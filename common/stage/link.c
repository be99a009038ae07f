/* Every request may be repeated. So one that loses its daemon connects again, which starts another
 * if need be, claims its slot with REATTACH, and is sent once more. It fails if the daemon refuses,
 * stays silent for the timeout, keeps dying, or no longer has the logs. */
#include "common/stage/link.h"

#include "common/base/sys.h"
#include "common/ledger/locks.h"

#include <errno.h>
#include <unistd.h>

void link_init(struct link *link, struct link_hooks hooks)
{
    *link = (struct link){
        .client = {.socket = -1, .control = -1}, .hooks = hooks, .ledger_lock = -1, .ahead.fd = -1};
}

int link_connect(struct link *link, const struct place *place, int64_t timeout_ms,
                 struct error *error)
{
    client_init(&link->client, place, timeout_ms);
    link->client.tick = link->hooks.tick;
    link->client.context = link->hooks.context;
    if (place_claim(&link->client.place, timeout_ms, error) < 0 ||
        client_connect(&link->client, CLIENT_START, error) < 0)
        return -1;
    sys_lift(&link->client.socket);
    return 0;
}

static int connect_again(struct client *client, struct error *error)
{
    int result = client_connect(client, CLIENT_START, error);
    sys_close(&client->control);
    sys_lift(&client->socket);
    return result;
}

/* One attempt. Returns 1 if the daemon refused. */
static int converse(struct link *link, const struct message *request, struct message *reply,
                    int *fd, struct error *error)
{
    struct client *client = &link->client;
    bool with_file = request->type == MESSAGE_ATTACH || request->type == MESSAGE_REATTACH ||
                     (request->flags & FLAG_FLUSH);
    struct message_fds sent = {with_file ? 2 : 0, {link->file.fd, link->file.directory}}, got;
    if ((request->type == MESSAGE_ACTIVATE || request->type == MESSAGE_LEASES) &&
        link->ledger_lock >= 0)
        sent = (struct message_fds){1, {link->ledger_lock}};
    if (client_send(client, request, &sent, error) < 0 ||
        client_receive(client, reply, &got, error) < 0)
        return -1;
    if (fd && !reply->code && got.count == 1)
        *fd = got.fd[--got.count];
    message_fds_close(&got);
    if (reply->code)
        error_set(error, reply->code, "%s", reply->text);
    else if (fd && *fd < 0)
        error_set(error, EPROTO, "the daemon's reply lacks a descriptor");
    else
        error->code = 0;
    return error->code != 0;
}

int link_attach(struct link *link, struct link_file file, const struct message *request,
                struct message *reply, struct error *error)
{
    enum { LEAST_TRIES = 8 };
    link->file = file;
    int fd = -1;
    int64_t first_loss_ms = 0, end_ms = now_ms() + link->client.timeout_ms;
    for (int losses = 0, refusals = 0, pause_ms = 0; fd < 0; pause_ms = MIN(2 * pause_ms + 1, 20)) {
        if (pause_ms)
            sys_sleep_ms(pause_ms);
        if (link->client.socket < 0 && connect_again(&link->client, error) < 0)
            return -1;
        if (converse(link, request, reply, &fd, error) != 0 && error->code != EAGAIN &&
            (error->code != ECONNRESET ||
             !client_should_retry(&link->client, losses++, &first_loss_ms, error)))
            return -1;
        /* The open that is in the way may have been stopped. */
        if (fd < 0 && error->code == EAGAIN && refusals++ > LEAST_TRIES && now_ms() > end_ms)
            return -1;
        if (fd < 0 && link->hooks.tick)
            link->hooks.tick(link->hooks.context, NULL);
    }
    /* The mapping keeps the descriptor's lock, by which the daemon knows that this rank lives. */
    link->board = reply->slot < ENTRY_MAX_SLOTS ? board_map(fd, error) : NULL;
    sys_close(&fd);
    if (!link->board)
        return error->code ? -1 : error_set(error, EPROTO, "the daemon gave no valid log");
    link->entry = reply->entry;
    link->number = (uint32_t)reply->slot;
    link->slot = &link->board->slot[link->number];
    link->slot->logged_call = 0;
    link->slot->arrivals = 0;
    link->slot->turn = (struct ledger_turn){0};
    link->slot->pid = getpid();
    link->slot->target = file.fd;
    return 0;
}

void link_close(struct link *link)
{
    sys_close(&link->ahead.fd);
    sys_close(&link->ledger_lock);
    board_unmap(link->board);
    link->board = NULL;
    link->slot = NULL;
    client_close(&link->client);
}

/* Takes the answer to a prefetch out of the way of the next request. */
static int collect(struct link *link, struct error *error)
{
    struct message reply;
    struct message_fds fds;
    if (!link->prefetching)
        return 0;
    link->prefetching = false;
    if (client_receive(&link->client, &reply, &fds, error) < 0)
        return -1;
    if (!reply.code && fds.count == 1) {
        link->ahead.fd = fds.fd[--fds.count];
        link->ahead.size = reply.segment.size;
        sys_lift(&link->ahead.fd);
    }
    message_fds_close(&fds);
    return 0;
}

static int reattach(struct link *link, struct error *error)
{
    struct message request, reply;
    message_init(&request, MESSAGE_REATTACH);
    request.entry = link->entry;
    request.slot = link->number;
    /* The last daemon may have died while it was removing the ledger through this description. */
    if (link->ledger_lock >= 0)
        unlock_header(link->ledger_lock);
    if (connect_again(&link->client, error) < 0)
        return -1;
    int result = converse(link, &request, &reply, NULL, error);
    if (result != 0)
        client_close(&link->client);
    if (result > 0 && error->code == ENOENT)
        error_set(error, EIO, "its logs are gone from %s", link->client.place.path);
    return result > 0 ? -1 : result;
}

static int call(struct link *link, const struct message *request, struct message *reply, int *fd,
                struct error *error)
{
    int64_t first_loss_ms = 0;
    for (int losses = 0;; losses++) {
        int result = collect(link, error);
        if (result == 0 && link->client.socket < 0)
            result = reattach(link, error);
        if (result == 0)
            result = converse(link, request, reply, fd, error);
        if (result >= 0)
            return -result;
        /* The daemon finished the file, and died before it could say so. */
        if (request->type == MESSAGE_CLOSE && link->board->delivered)
            return error->code = 0;
        if ((error->code != ECONNRESET && error->code != EAGAIN) ||
            !client_should_retry(&link->client, losses, &first_loss_ms, error))
            return -1;
    }
}

int link_request(struct link *link, enum message_type type, uint32_t flags, struct error *error)
{
    struct message request, reply;
    message_init(&request, type);
    request.flags = flags;
    if (call(link, &request, &reply, NULL, error) == 0)
        return 0;
    if (error->code == ETIMEDOUT) {
        struct error cause = *error;
        error_set(error, ETIMEDOUT,
                  "%s; the data is safe in its spool. Once it runs again: spillway recover %s",
                  cause.text, link->file.path);
    }
    return -1;
}

int link_share_leases(struct link *link, struct error *error)
{
    struct message request, reply;
    int fd = -1;
    if (!(link->client.flags & FLAG_LEASES))
        return error_set(error, ENOTSUP, "the daemon knows no leases");
    message_init(&request, MESSAGE_LEASES);
    if (call(link, &request, &reply, link->ledger_lock < 0 ? &fd : NULL, error) < 0)
        return -1;
    if (fd >= 0) {
        link->ledger_lock = fd;
        sys_lift(&link->ledger_lock);
    }
    return 0;
}

static void segment_request(struct message *request, uint64_t sequence, int64_t size)
{
    message_init(request, MESSAGE_SEGMENT);
    request->segment.sequence = sequence;
    request->segment.size = size;
}

void link_prefetch(struct link *link, uint64_t sequence, int64_t size)
{
    struct message request;
    segment_request(&request, sequence, size);
    request.flags = FLAG_NO_WAIT;
    link->prefetching =
        link->client.socket >= 0 && message_send(link->client.socket, &request, NULL) == 0;
}

static int take_segment(struct link *link, uint64_t sequence, int64_t *size, struct error *error)
{
    if (collect(link, error) < 0 && error->code == ETIMEDOUT)
        return -1;
    int fd = link->ahead.fd;
    if (fd >= 0) {
        link->ahead.fd = -1;
        *size = link->ahead.size;
        return fd;
    }
    struct message request, reply = {0};
    segment_request(&request, sequence, *size);
    if (call(link, &request, &reply, &fd, error) < 0)
        return -1;
    *size = reply.segment.size;
    sys_lift(&fd);
    return fd;
}

int link_segment(struct link *link, uint64_t sequence, int64_t *size, struct error *error)
{
    if (link->hooks.awaits_room)
        link->hooks.awaits_room(link->hooks.context, true);
    int fd = take_segment(link, sequence, size, error);
    if (link->hooks.awaits_room)
        link->hooks.awaits_room(link->hooks.context, false);
    return fd;
}

/* If it fails, the daemon is gone, and the next one polls the logs of ranks that it has not met. */
void link_ring(struct link *link)
{
    if (!link->board->asleep || !atomic_exchange(&link->board->asleep, false))
        return;
    struct message request;
    message_init(&request, MESSAGE_WAKE);
    if (link->client.socket >= 0)
        (void)message_send(link->client.socket, &request, NULL);
}
