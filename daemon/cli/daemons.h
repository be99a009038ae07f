/* The daemons that a command speaks to: the user's own, or under the service, for root, all. */
#pragma once

#include "common/ipc/client.h"

/* A folder in the spool, and the daemon that may be serving it. */
struct user_folder {
    char path[PATH_MAX];
    uid_t uid; /* the folder's owner */
    bool own;  /* this user's jobs use it, so this command can start its daemon */
};

struct daemons {
    const struct settings *settings;
    struct place place;
    struct service service; /* if `place.service` */
    bool all_users;
    struct user_folder *folders; /* the first is the one that this process would stage in */
    size_t count;
};

/* Says why if it fails. Starts nothing. */
int daemons_find(struct daemons *daemons, const struct settings *settings);
void daemons_free(struct daemons *daemons);
/* Drops the folders of all other users. Root also gets those that this one's jobs have made. */
void daemons_narrow(struct daemons *daemons, uid_t user);

enum folder_state {
    FOLDER_IS_SERVED,    /* a daemon or its keeper is there */
    FOLDER_IS_IDLE,      /* nobody is, and nothing is left to do */
    FOLDER_IS_ABANDONED, /* nobody is, and it has logs */
};
enum folder_state user_folder_state(const struct user_folder *folder);
bool user_folder_has_logs(const struct user_folder *folder);

/* Starts the daemon that this process would stage through, unless it runs. Lists the folders anew.
 */
int daemons_start_own(struct daemons *daemons, struct error *error);
/* Starts those of the user that have left logs behind. If that fails, it warns and returns false.
 */
bool daemons_revive_own(const struct daemons *daemons);
bool daemons_own_are_abandoned(const struct daemons *daemons);

/* One request on a connection of its own. It starts no daemon. */
struct request {
    struct message message;
    int64_t limit_ms; /* for all of it; 0: for as long as the daemon reports progress */
    void (*progress)(void *context, int64_t pending_bytes); /* may be NULL */
    void *context;
};

/* Fails only if the daemon cannot be heard. `fds` may be NULL. */
int daemons_ask(const struct daemons *daemons, const struct user_folder *folder,
                const struct request *request, struct message *reply, struct message_fds *fds,
                struct error *error);
