#include "interpose/file/daemons.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "common/ipc/job_folder.h"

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
    _Atomic uint32_t claims; /* control_claims, when the folders beside it were last added */
    _Atomic bool staged_in;
};

static struct known_daemon *_Atomic daemons;

static struct known_daemon *add(const struct place *place, int64_t timeout_ms, int *control_fd,
                                struct error *error)
{
    struct control *control = control_map(*control_fd, error);
    sys_close(control_fd);
    if (!control)
        return NULL;
    uint64_t id = control->node_id;
    struct known_daemon *known = daemons;
    while (known && known->control->node_id != id)
        known = known->next;
    if (known || !(known = malloc(sizeof *known))) {
        munmap(control, sizeof *control);
        if (!known)
            error_set(error, ENOMEM, "out of memory");
        return known;
    }
    *known = (struct known_daemon){daemons, *place, timeout_ms, control, 0, false};
    while (!atomic_compare_exchange_weak(&daemons, &known->next, known))
        continue;
    return known;
}

static void add_folder(void *timeout_ms, const char *path)
{
    struct place place = {0};
    text_copy(place.path, sizeof place.path, path);
    (void)daemons_add(&place, *(int64_t *)timeout_ms, false);
}

/* Every daemon that may have a file. Costs a load for each, unless a job has begun. */
static struct known_daemon *all_daemons(void)
{
    for (struct known_daemon *known = daemons; known; known = known->next) {
        uint32_t claims = control_claims(known->control);
        if (claims == known->claims)
            continue;
        job_folder_each(known->place.path, add_folder, &known->timeout_ms);
        known->claims = claims;
    }
    return daemons;
}

static void revive_beside(const struct known_daemon *known)
{
    struct error error;
    if (!known->place.service &&
        job_folder_revive(known->place.path, known->timeout_ms, &error) < 0)
        say_once(SAY_WARN, "%s; its logs are safe. See: spillway recover", error.text);
}

uint64_t daemons_add_connected(struct client *client, struct error *error)
{
    struct known_daemon *known = add(&client->place, client->timeout_ms, &client->control, error);
    char first[PATH_MAX];
    if (!known)
        return 0;
    if (!atomic_exchange(&known->staged_in, true))
        revive_beside(known);
    if (!client->place.service && folder_first(client->place.path, first) > 0)
        add_folder(&client->timeout_ms, first);
    return known->control->node_id;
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
    const struct known_daemon *known =
        client.control < 0 ? NULL : add(place, timeout_ms, &client.control, &error);
    client_close(&client);
    return known ? known->control->node_id : 0;
}

/* The first folder may have been made anew, and then its count says nothing of the others. */
void daemons_recover(void)
{
    char first[PATH_MAX];
    for (struct known_daemon *known = daemons; known; known = known->next) {
        if (known->place.service || folder_first(known->place.path, first) > 0)
            continue;
        revive_beside(known);
        job_folder_each(first, add_folder, &known->timeout_ms);
    }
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
    for (const struct known_daemon *known = all_daemons(); known; known = known->next) {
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
    for (const struct known_daemon *known = all_daemons(); known; known = known->next) {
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
