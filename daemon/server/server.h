/* The state of a running daemon, and when it leaves. All of it belongs to the loop. */
#pragma once

#include "common/config/settings.h"
#include "daemon/file/file.h"
#include "daemon/server/accounts.h"

#include <jansson.h>

struct daemon_options {
    const char *folder; /* absolute; made if missing */
    struct settings settings;
    enum strictness strictness; /* for reading the settings again on SIGHUP */
    bool on_demand;
    bool leaves_when_idle;
    int keeper_link; /* -1 outside the service. When it closes, the daemon acts as on SIGTERM */
    int ready;       /* -1, or a descriptor that gets one byte and is closed once it listens */
};

/* The descriptors of a file: its entry, the target twice, its directory, and the ledger thrice. */
enum { FDS_A_FILE = 7 };

struct server {
    struct daemon_options options;
    uv_loop_t loop;
    struct file_set files;
    int control_fd;
    struct accounts accounts;

    int connections;
    int descriptors; /* for files and connections to share */
    int64_t full_ms; /* since when writers have found no room, or 0 */

    int64_t stop_ms;      /* when it was told to stop, or 0 */
    bool told_busy;       /* what the keeper last heard */
    uint32_t busy_shares; /* daemons that divide the bandwidth */
    uv_timer_t leave_timer;

    /* For the status. The bytes are those of files that are gone. */
    json_t *recent;
    int64_t staged_bytes, drained_bytes, fences;
};

/* Whether there are descriptors for one more connection, or for a handle to stay on one. Handles
 * leave some over, so that a file which is written directly can always be asked about. */
bool server_has_room(const struct server *server, bool for_handle);
/* Call when files or connections have come or gone, or a batch has begun or ended. It tells the
 * keeper whether the daemon is busy, and stops the loop when it is time to leave. */
void server_review(struct server *server);
/* The same, after a pause. */
void server_review_in(struct server *server, int64_t pause_ms);
/* Drains what is pending, under the service for at most DAEMON_GRACE_MS, and leaves. */
void server_stop(struct server *server);
