/* Long waits: they keep MPI's progress going, and tell the user what they wait for. */
#pragma once

#include "common/ledger/wait.h"
#include "common/stage/link.h"
#include "interpose/file/pfs_file.h"
#include "interpose/mpi/team.h"

#include <fcntl.h>

/* What the user has been told of one wait. */
struct notice {
    const char *what; /* completes "waiting in ..." */
    int64_t began_ms, told_ms;
    int64_t base_ms, base_bytes; /* for the rate */
};

/* These tell of the wait, if that is due. */

/* `awaited` completes "waiting in ... for ...". */
void notice_say(struct notice *notice, const char *path, const char *awaited);
/* For a drain. `slowest` may be NULL for this node. */
void notice_tell(struct notice *notice, const char *path, int64_t pending, const char *slowest);
/* For a daemon's answer. `progress` is its last word, or NULL. */
void notice_tell_of_daemon(struct notice *notice, const char *path, const struct place *place,
                           const struct message *progress);

/* Waits that follow so closely on each other that the user sees one. */
struct series {
    struct notice notice;
    int64_t last_ms;
};

/* The waits of one handle, whose parts it borrows. */
struct waiting {
    const struct pfs_file *file;
    const struct team *team;
    const struct link *link;

    struct notice notice; /* `what` is NULL outside a wait */
    bool together;        /* the whole team is in it, and rank 0 speaks for all nodes */
    int64_t surveyed_ms;
    struct ledger_wait survey;
    struct series for_room;
    struct series unannounced; /* for the daemon, with no waiting_begin */
};

/* Around a wait for a drain. Any other wait tells of itself under the name of the program's call.
 */
void waiting_begin(struct waiting *waiting, const char *what, bool together);
void waiting_end(struct waiting *waiting);

/* Takes or frees a lock of an open file description, which other ranks hold only within their
 * calls. The handle stays locked. Returns 0, or -1 with errno set. */
int waiting_set_lock(const struct waiting *waiting, int fd, struct flock lock);

/* The hooks of a team, a client and a link. `context` is the struct waiting. */
void waiting_tick(void *context, int64_t waited_ms);
void waiting_tick_client(void *context, const struct message *progress);
void waiting_for_room(void *context, bool begins);
