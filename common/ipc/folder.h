/* A daemon's folder in a spool: where it is, and what it holds. Only its owner may enter it. */
#pragma once

#include "common/base/error.h"
#include "common/format/control.h"

#include <sys/types.h>

#define FOLDER_SOCKET "socket"
#define FOLDER_CONTROL "control"
#define FOLDER_DAEMON_LOCK "daemon.lock" /* flock, held by the daemon */
#define FOLDER_KEEPER_LOCK "keeper.lock" /* flock, held by an on-demand keeper */
#define FOLDER_JOBS_LOCK "jobs.lock"     /* in the first folder only: see job_folder.h */
#define FOLDER_MESSAGES "daemon.log"     /* an on-demand daemon's stderr */
#define FOLDER_FILES "files"             /* an entry for each file with unfinished business */
#define FOLDER_KEPT "kept"               /* entries of drained files whose logs are kept */
#define FOLDER_LOGS "logs"               /* segments in use */
#define FOLDER_FREE "free"               /* segments that wait to be used again */

/* "SPOOL/spillway-UID-HOST", made absolute: the folder of an on-demand or foreground daemon. */
int folder_path(const char *spool, char path[PATH_MAX], struct error *error);
int folder_path_of(uid_t user, const char *spool, char path[PATH_MAX], struct error *error);

/* That is a user's first folder, number 0. Those of jobs add "+NUMBER" to its name. */
enum { MOST_FOLDERS = 512 };
/* False if the path is too long. */
bool folder_numbered(const char *first, int number, char path[PATH_MAX]);
/* The reverse. Returns the number. */
int folder_first(const char *path, char first[PATH_MAX]);

/* Opens a folder, and refuses a link, another owner, or a mode that lets others in. With `create`
 * it makes the folder and the spool above it if they are missing. Returns the descriptor. */
int folder_open(const char *path, bool create, struct error *error);

/* Takes one of the two locks. Returns the descriptor that holds it, or -1 with EWOULDBLOCK if
 * someone else does. It also keeps cleaners of temporary files out, until `folder` is closed. */
int folder_lock(int folder, const char *name);
/* Whether a daemon or a keeper holds its lock. */
bool folder_is_served(int folder);
/* Whether any file has unfinished business here. Follows no link. */
bool folder_has_logs(int folder);
/* Removes the segments that wait to be used again. A daemon copes with that at any time. */
void folder_drop_spares(int folder);

/* Opens the control file, making it if it is missing or damaged. Returns the descriptor. */
int control_open(int folder, struct error *error);
/* Adds one to control_claims. The caller excludes others who would. */
int control_count_claim(int folder, struct error *error);
/* NULL on failure. */
struct control *control_map(int fd, struct error *error);
