/* The service's files: its socket, its spool and each user's folder. This is all that root
 * touches, and only along paths that no other user can change. */
#pragma once

#include "common/config/settings.h"

#include <sys/types.h>

struct ground {
    char spool_path[PATH_MAX];
    int spool;
    int listener;
    int claim, lock; /* held for as long as the service runs */
};

/* Makes the spool, takes the socket and announces the service. The caller exits on failure. */
int ground_open(struct ground *ground, const struct settings *settings, struct error *error);

/* Takes the announcement back. */
void ground_withdraw(const struct ground *ground);

/* Makes sure that the user has a private folder, and gives its path. */
int ground_make_folder(const struct ground *ground, uid_t uid, char path[PATH_MAX],
                       struct error *error);
bool ground_has_logs(const struct ground *ground, uid_t uid);
/* Calls `visit` for each user whose folder has logs. */
int ground_each_with_logs(const struct ground *ground, void (*visit)(void *context, uid_t uid),
                          void *context, struct error *error);
