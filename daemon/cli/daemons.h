/* The daemons that a command speaks to: the user's own, or under the service, for root, all. */
#pragma once

#include "common/ipc/client.h"

#include <jansson.h>

/* A folder in the spool, and the daemon that may be serving it. */
struct source {
    char folder[PATH_MAX];
    uid_t uid; /* the folder's owner */
    bool own;  /* the one that this user's jobs would use: the only one that can be started */
};

struct node {
    const struct settings *settings;
    struct place place;
    struct service service; /* if `place.service` */
    bool all_users;
    struct source *sources;
    size_t count;
};

/* Says why if it fails. Starts nothing. */
int node_open(struct node *node, const struct settings *settings);
void node_close(struct node *node);
/* Drops the sources of all other users. */
void node_narrow(struct node *node, uid_t user);

enum folder_state {
    FOLDER_IS_SERVED,    /* a daemon or its keeper is there */
    FOLDER_IS_IDLE,      /* nobody is, and nothing is left to do */
    FOLDER_IS_ABANDONED, /* nobody is, and it has logs */
};
enum folder_state source_state(const struct source *source);

/* Starts the user's own daemon, unless it runs. */
int node_start(const struct node *node, struct error *error);
/* Does so only if it has left logs behind. If that fails, it warns and returns false. */
bool node_revive(const struct node *node);

/* One request on a connection of its own. It starts no daemon. */
struct request {
    struct message message;
    int64_t limit_ms; /* for all of it; 0: for as long as the daemon reports progress */
    void (*progress)(void *context, int64_t pending_bytes); /* may be NULL */
    void *context;
};

/* Fails only if the daemon cannot be heard. `fds` may be NULL. */
int source_ask(const struct node *node, const struct source *source, const struct request *request,
               struct message *reply, struct message_fds *fds, struct error *error);
