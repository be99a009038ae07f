/* Which daemon a process should use. */
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/client.h"
#include "common/ipc/folder.h"
#include "common/ipc/job_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* In a user namespace, such as Apptainer's, root's files have the same owner as every other user's.
 * /proc shows which. That owner proves nothing, so it counts only where root alone can write. */
static bool is_roots(const char *path, const struct stat *status)
{
    static const char roots_own[] = "/run/spillway/";
    struct stat proc;
    return status->st_uid == 0 || (strncmp(path, roots_own, strlen(roots_own)) == 0 &&
                                   stat("/proc", &proc) == 0 && status->st_uid == proc.st_uid);
}

bool service_find(const char *socket, struct service *service)
{
    char path[PATH_MAX], text[PATH_MAX + 32];
    if (!text_format(path, sizeof path, "%s" SERVICE_LOCK_SUFFIX, socket))
        return false;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    bool runs = fd >= 0 && fstat(fd, &status) == 0 && is_roots(path, &status) &&
                flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    ssize_t size = runs ? sys_read_at(fd, text, sizeof text - 1, 0) : -1;
    sys_close(&fd);
    if (size <= 0)
        return false;
    text[size] = '\0';
    char *spool;
    service->pid = (pid_t)strtol(text, &spool, 10);
    if (*spool++ != '\n' || *spool != '/' || text[size - 1] != '\n')
        return false;
    text[size - 1] = '\0';
    return text_copy(service->spool, sizeof service->spool, spool);
}

int place_choose(const struct settings *settings, struct place *place, struct error *error)
{
    struct service service;
    bool own_spool = settings->origin[SETTING_SPOOL] > FROM_FILE;
    place->service = !own_spool && service_find(settings->socket, &service);
    if (!place->service)
        return folder_path(settings->spool, place->path, error);
    text_copy(place->path, sizeof place->path, settings->socket);
    return 0;
}

int place_claim(struct place *place, int64_t timeout_ms, struct error *error)
{
    return place->service ? 0 : job_folder_claim(place->path, timeout_ms, error);
}
