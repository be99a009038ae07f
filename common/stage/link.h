/* One writer's connection to its daemon, for one staged file. It survives the daemon's restart
 * unnoticed. There is no MPI here: the library and `spillway check` both stage through it.
 *
 * In order: link_init, link_connect, link_attach, and once the ledger exists MESSAGE_ACTIVATE. Then
 * appends (writer.h), MESSAGE_FENCE and MESSAGE_SYNC_LOG at will. Last writer_seal, MESSAGE_CLOSE,
 * writer_close and link_close. Nothing here is thread-safe for one link. */
#pragma once

#include "common/format/entry.h"
#include "common/ipc/client.h"

/* The file that is staged. All of it is borrowed until link_close, since a daemon that has
 * restarted is given the descriptors again. */
struct link_file {
    const char *path;
    int fd, directory;
};

/* Either function may be NULL. */
struct link_hooks {
    void (*tick)(void *context, const struct message *progress); /* in every wait: see client.h */
    void (*awaits_room)(void *context, bool waiting); /* before and after asking for a segment */
    void *context;
};

struct link {
    struct client client;
    struct link_hooks hooks;
    struct link_file file;
    int ledger_lock; /* holds the node's locks on the ledger, which ACTIVATE shares; or -1 */

    /* Once attached; until then the pointers are NULL. */
    uint64_t entry;
    uint32_t number; /* of the slot */
    struct board *board;
    struct slot *slot;

    bool prefetching; /* a SEGMENT request is unanswered */
    struct {
        int fd;
        int64_t size;
    } ahead; /* its answer */
};

/* After this, link_close is safe. */
void link_init(struct link *link, struct link_hooks hooks);
/* Connects, starting a daemon if need be. The caller may take `link->client.control`. */
int link_connect(struct link *link, const struct place *place, int64_t timeout_ms,
                 struct error *error);
/* Sends an ATTACH or a JOIN, and maps the board. `reply` is for the caller's further use. */
int link_attach(struct link *link, struct link_file file, const struct message *request,
                struct message *reply, struct error *error);
/* Drops the connection and the board, with no word to the daemon. */
void link_close(struct link *link);

/* A request with no more to it than its type and flags. The daemon's refusal is an error too. */
int link_request(struct link *link, enum message_type type, uint32_t flags, struct error *error);

/* Gets `ledger_lock` from the daemon, or gives it to one that has restarted. */
int link_share_leases(struct link *link, struct error *error);

/* Asks for the segment in the background, for a later link_segment. */
void link_prefetch(struct link *link, uint64_t sequence, int64_t size);
/* Returns the descriptor of that segment and sets its real size, or -1. Waits for room. */
int link_segment(struct link *link, uint64_t sequence, int64_t *size, struct error *error);

/* Call after publishing something. */
void link_ring(struct link *link);
