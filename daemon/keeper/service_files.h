/* The service's files: its socket, its spool and each user's folder. This is all that root
 * touches, and only along paths that no other user can change. */
#pragma once

#include "common/config/settings.h"

#include <sys/types.h>

struct service_files {
    char spool_path[PATH_MAX];
    int spool;
    int listener;
    int claim, lock; /* held for as long as the service runs */
};

/* Makes the spool, takes the socket and announces the service. The caller exits on failure. */
int service_files_open(struct service_files *files, const struct settings *settings,
                       struct error *error);

/* Takes the announcement back. */
void service_files_withdraw(const struct service_files *files);

/* Makes sure that the user has a private folder, and gives its path. */
int service_files_make_folder(const struct service_files *files, uid_t uid, char path[PATH_MAX],
                              struct error *error);
bool service_files_has_logs(const struct service_files *files, uid_t uid);
/* Calls `visit` for each user whose folder has logs. */
int service_files_each_with_logs(const struct service_files *files,
                                 void (*visit)(void *context, uid_t uid), void *context,
                                 struct error *error);
