/* A tenant is one user of the service, with that user's daemon. The user can stop, trace or replace
 * the daemon, so nothing here waits for it or believes more than its one bit. */
#pragma once

#include "daemon/keeper/service_files.h"

enum tenant_state {
    TENANT_NONE,    /* the slot is free */
    TENANT_RUNNING, /* -> NONE, RESTING or BROKEN, when the daemon ends */
    TENANT_RESTING, /* after a crash. -> RUNNING at `due_ms` */
    TENANT_BROKEN,  /* it cannot start. At `due_ms` -> RUNNING if it has logs, else NONE */
};

struct tenant {
    enum tenant_state state;
    uid_t uid;
    pid_t pid;
    int link; /* see keeper_link.h; -1 when closed */
    bool busy;
    uint32_t told; /* the busy count that the daemon last got */
    int strikes;
    int64_t changed_ms, due_ms;
};

/* Starts the daemon of `tenant->uid`, or leaves the tenant BROKEN. */
void tenant_start(struct tenant *tenant, const struct service_files *files);
/* The daemon has ended with this status from waitpid. */
void tenant_ended(struct tenant *tenant, const struct service_files *files, int status);
/* Sends the busy count, and a client's connection unless it is -1. False if there is no room. */
bool tenant_send(struct tenant *tenant, uint32_t busy_count, int connection);
/* Reads one report from a link that is ready. */
void tenant_hear(struct tenant *tenant);
