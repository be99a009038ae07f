/* This node's state: the answers of its daemons, gathered once. `status --json` prints it. */
#pragma once

#include "daemon/cli/status_fields.h"

/* A folder with logs, or with a daemon, that gave no answer. */
struct silent_folder {
    bool running, logs;
    bool own; /* as in struct user_folder */
    int64_t uid;
    char *spool, *error;
};

struct node_status {
    /* One daemon's figures, or for root under the service the sums and the keeper's pid. */
    struct daemon_status overall;
    bool service;
    struct daemon_status *daemons; /* each that answered */
    struct file_status *files;     /* oldest first for each daemon */
    struct silent_folder *silent;
    size_t daemon_count, file_count, silent_count;
};

/* Starts no daemon. */
struct node_status node_status_take(const struct daemons *daemons);
void node_status_free(struct node_status *status);
json_t *node_status_write(const struct node_status *status);

/* Says why each silent folder is silent. Returns EXIT_NO_DAEMON if one has logs, else EXIT_DONE. */
int node_status_report_silent(const struct node_status *status);
