#include "interpose/file/daemons.h"

#include "common/base/sys.h"
#include "common/ipc/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Never removed, so the list can be read with no lock. */
struct known_daemon {
    struct known_daemon *next;
    struct place place;
    int64_t timeout_ms;
    struct control *control;
};

static struct known_daemon *_Atomic daemons;

static uint64_t add(const struct place *place, int64_t timeout_ms, int *control_fd,
                    struct error *error)
{
    struct control *control = control_map(*control_fd, error);
    sys_close(control_fd);
    if (!control)
        return 0;
    uint64_t id = control->node_id;
    struct known_daemon *known = daemons;
    while (known && known->control->node_id != id)
        known = known->next;
    if (known || !(known = malloc(sizeof *known))) {
        munmap(control, sizeof *control);
        if (!known)
            error_set(error, ENOMEM, "out of memory");
        return known ? id : 0;
    }
    *known = (struct known_daemon){daemons, *place, timeout_ms, control};
    while (!atomic_compare_exchange_weak(&daemons, &known->next, known))
        continue;
    return id;
}

uint64_t daemons_add_connected(struct client *client, struct error *error)
{
    return add(&client->place, client->timeout_ms, &client->control, error);
}

uint64_t daemons_add(const struct place *place, int64_t timeout_ms, bool create)
{
    for (const struct known_daemon *known = daemons; known; known = known->next)
        if (strcmp(known->place.path, place->path) == 0)
            return known->control->node_id;
    struct error error;
    struct client client;
    client_init(&client, place, timeout_ms);
    if (place->service) {
        (void)client_connect(&client, CLIENT_IF_RUNNING, &error);
    } else {
        int folder = folder_open(place->path, create, &error);
        client.control = folder < 0 ? -1 : control_open(folder, &error);
        sys_close(&folder);
    }
    uint64_t id = client.control < 0 ? 0 : daemons_add_connected(&client, &error);
    client_close(&client);
    return id;
}

static void observe(struct message *request, uint64_t device, uint64_t inode, struct range range)
{
    message_init(request, MESSAGE_OBSERVE);
    request->observe.device = device;
    request->observe.inode = inode;
    request->observe.start = range.start;
    request->observe.end = range.end;
}

int daemons_fence(struct waiting *waiting, struct place *unseen, struct range range, int64_t *end,
                  struct error *error)
{
    const struct pfs_file *file = waiting->file;
    if (*unseen->path && daemons_add(unseen, file->timeout_ms, false))
        *unseen->path = '\0';
    for (const struct known_daemon *known = daemons; known; known = known->next) {
        if (*control_bucket(known->control, file->inode) == 0)
            continue;
        struct message request, reply;
        struct client client;
        observe(&request, file->device, file->inode, range);
        client_init(&client, &known->place, file->timeout_ms);
        client.tick = waiting_tick_client;
        client.context = waiting;
        waiting_begin(waiting, "a fence", false);
        int result = client_ask(&client, CLIENT_START, &request, &reply, error);
        waiting_end(waiting);
        if (result < 0)
            return -1;
        if (reply.code)
            return error_set(error, reply.code, "%s", reply.text);
        if (end)
            *end = MAX(*end, reply.observe.end);
    }
    error->code = 0;
    return 0;
}

/* Also starts the daemon of logs that have none, which is what the waiter needs. */
void daemons_nudge(const struct ledger_location *location, uint64_t inode)
{
    enum { PATIENCE_MS = 500 };
    for (const struct known_daemon *known = daemons; known; known = known->next) {
        struct stat directory;
        if (*control_bucket(known->control, inode) == 0 ||
            fstat(location->directory, &directory) < 0)
            continue;
        struct message request, reply;
        struct client client;
        struct error ignored;
        observe(&request, directory.st_dev, inode, (struct range){0, 0});
        request.flags = FLAG_POLL;
        client_init(&client, &known->place, MIN(known->timeout_ms, PATIENCE_MS));
        (void)client_ask(&client, CLIENT_START, &request, &reply, &ignored);
    }
}
