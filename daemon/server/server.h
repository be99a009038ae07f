/* The state of a running daemon. All of it belongs to the loop, which makes no call that could
 * wait for the parallel file system. */
#pragma once

#include "common/ipc/folder.h"
#include "daemon/server/daemon.h"
#include "daemon/spool/spool.h"
#include "daemon/work/meter.h"
#include "daemon/work/pool.h"

#include <jansson.h>

TAILQ_HEAD(file_list, file);
TAILQ_HEAD(connection_list, connection);

struct server {
    struct daemon_options options;
    char host[HOST_SIZE];
    uv_loop_t loop;
    struct pool pool;
    struct spool spool;
    struct meter meter;
    struct control *control;
    int control_fd;

    struct file_list files; /* oldest first */
    int file_count, kept_count, most_files;
    int handles;
    int connections, most_connections;
    struct connection_list wanting_room;
    int64_t full_ms; /* since when writers have found no room, or 0 */

    bool paused, stopping;
    int draining;         /* files with a batch under way */
    bool told_busy;       /* what the keeper last heard */
    uint32_t busy_shares; /* daemons that divide the bandwidth */
    int64_t last_file_ms; /* when a file last had business here */
    uv_timer_t leave_timer;

    /* For the status. The totals are those of files that are gone. */
    json_t *recent;
    int64_t staged_bytes, drained_bytes, fences, retries;
};

/* Call when files or connections have come or gone, or a drain has begun or ended. */
void server_review(struct server *server);
