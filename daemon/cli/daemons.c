#include "daemon/cli/daemons.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "common/ipc/job_folder.h"
#include "daemon/cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_folder(struct daemons *daemons, const char *path, uid_t uid, bool own)
{
    daemons->folders = grow(daemons->folders, daemons->count + 1, sizeof *daemons->folders);
    struct user_folder *folder = &daemons->folders[daemons->count++];
    *folder = (struct user_folder){.uid = uid, .own = own};
    text_copy(folder->path, sizeof folder->path, path);
}

static bool service_folder(const char *spool, uid_t uid, char path[PATH_MAX])
{
    return text_format(path, PATH_MAX, "%s/" SERVICE_FOLDER_FORMAT, spool, uid);
}

/* A folder counts only under its owner's name, so nobody can pose as another user. */
static void add_service_folder(struct daemons *daemons, const char *spool, const char *name)
{
    char path[PATH_MAX], expected[PATH_MAX];
    struct stat about;
    if (strncmp(name, SERVICE_FOLDER_FORMAT, strcspn(SERVICE_FOLDER_FORMAT, "%")) != 0 ||
        !text_format(path, sizeof path, "%s/%s", spool, name) || lstat(path, &about) < 0 ||
        !S_ISDIR(about.st_mode) || !service_folder(spool, about.st_uid, expected) ||
        strcmp(path, expected) != 0 || !strcmp(path, daemons->folders[0].path))
        return;
    add_folder(daemons, path, about.st_uid, false);
}

static int add_service_folders(struct daemons *daemons, const char *spool, struct error *error)
{
    if (geteuid() != 0) {
        char name[32];
        text_format(name, sizeof name, SERVICE_FOLDER_FORMAT, geteuid());
        add_service_folder(daemons, spool, name);
        return 0;
    }
    struct dirent **names;
    int count = scandir(spool, &names, NULL, versionsort);
    if (count < 0)
        return daemons->place.service ? error_system(error, "cannot list the spool %s", spool) : 0;
    for (int i = 0; i < count; i++) {
        add_service_folder(daemons, spool, names[i]->d_name);
        free(names[i]);
    }
    free(names);
    return 0;
}

static void add_own_folder(void *context, const char *path)
{
    struct daemons *daemons = context;
    if (strcmp(path, daemons->place.path) != 0)
        add_folder(daemons, path, geteuid(), true);
}

static int find_folders(struct daemons *daemons, struct error *error)
{
    const struct settings *settings = daemons->settings;
    if (place_choose(settings, &daemons->place, error) < 0)
        return -1;
    if (!daemons->place.service) {
        job_folder_find(daemons->place.path);
        add_folder(daemons, daemons->place.path, geteuid(), true);
        job_folder_each(daemons->place.path, add_own_folder, daemons);
        /* A stopped service may have left logs, and they must not pass for an empty spool. */
        char inner[PATH_MAX];
        struct stat about;
        bool nested =
            text_format(inner, sizeof inner, "%s/" SERVICE_SHARED_NAME, settings->spool) &&
            lstat(inner, &about) == 0 && S_ISDIR(about.st_mode) && about.st_uid == 0;
        return add_service_folders(daemons, nested ? inner : settings->spool, error);
    }
    char folder[PATH_MAX];
    if (!service_find(daemons->place.path, &daemons->service))
        return error_set(error, EAGAIN, "the service on %s has just stopped", daemons->place.path);
    if (!service_folder(daemons->service.spool, geteuid(), folder))
        return error_set(error, ENAMETOOLONG, "the service's spool has too long a name");
    daemons->all_users = geteuid() == 0;
    add_folder(daemons, folder, geteuid(), true);
    return add_service_folders(daemons, daemons->service.spool, error);
}

int daemons_find(struct daemons *daemons, const struct settings *settings)
{
    struct error error;
    *daemons = (struct daemons){.settings = settings};
    if (find_folders(daemons, &error) == 0)
        return 0;
    say(SAY_ERROR, "%s", error.text);
    daemons_free(daemons);
    return -1;
}

void daemons_free(struct daemons *daemons)
{
    free(daemons->folders);
    daemons->folders = NULL;
    daemons->count = 0;
}

static void add_users_folder(void *daemons, const char *path)
{
    struct stat about;
    if (lstat(path, &about) == 0 && S_ISDIR(about.st_mode))
        add_folder(daemons, path, about.st_uid, false);
}

void daemons_narrow(struct daemons *daemons, uid_t user)
{
    char first[PATH_MAX];
    struct error ignored;
    if (geteuid() == 0 && user != 0 && !daemons->place.service &&
        folder_path_of(user, daemons->settings->spool, first, &ignored) == 0)
        job_folder_each(first, add_users_folder, daemons);
    size_t kept = 0;
    for (size_t i = 0; i < daemons->count; i++)
        if (daemons->folders[i].uid == user)
            daemons->folders[kept++] = daemons->folders[i];
    daemons->count = kept;
}

static int open_folder(const struct user_folder *folder)
{
    return open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

enum folder_state user_folder_state(const struct user_folder *folder)
{
    int fd = open_folder(folder);
    if (fd < 0)
        return FOLDER_IS_IDLE;
    enum folder_state state = folder_is_served(fd)  ? FOLDER_IS_SERVED
                              : folder_has_logs(fd) ? FOLDER_IS_ABANDONED
                                                    : FOLDER_IS_IDLE;
    sys_close(&fd);
    return state;
}

bool user_folder_has_logs(const struct user_folder *folder)
{
    int fd = open_folder(folder);
    bool found = fd >= 0 && folder_has_logs(fd);
    sys_close(&fd);
    return found;
}

static int start(const struct daemons *daemons, struct error *error)
{
    struct client client;
    client_init(&client, &daemons->place, daemons->settings->timeout_ms);
    int result = client_connect(&client, CLIENT_START, error);
    client_close(&client);
    return result;
}

int daemons_start_own(struct daemons *daemons, struct error *error)
{
    struct daemons now = {.settings = daemons->settings};
    int result = place_claim(&daemons->place, daemons->settings->timeout_ms, error);
    if (result == 0)
        result = start(daemons, error);
    if (result == 0)
        result = find_folders(&now, error);
    daemons_free(result == 0 ? daemons : &now);
    if (result == 0)
        *daemons = now;
    return result;
}

bool daemons_own_are_abandoned(const struct daemons *daemons)
{
    bool found = false;
    for (size_t i = 0; !found && i < daemons->count; i++)
        found = daemons->folders[i].own &&
                user_folder_state(&daemons->folders[i]) == FOLDER_IS_ABANDONED;
    return found;
}

bool daemons_revive_own(const struct daemons *daemons)
{
    struct error error = {0};
    if (!daemons->place.service)
        (void)job_folder_revive(daemons->place.path, daemons->settings->timeout_ms, &error);
    else if (daemons_own_are_abandoned(daemons) && start(daemons, &error) < 0)
        error_wrap(&error, "cannot start a daemon for %s", daemons->folders[0].path);
    else
        return true;
    if (error.code)
        say_once(SAY_WARN, "%s", error.text);
    return !error.code;
}

struct exchange {
    struct client client;
    const struct request *request;
    int64_t started_ms;
    bool expired;
};

/* Another user's daemon could send PROGRESS for ever, so silence alone is no limit. */
static void on_tick(void *context, const struct message *progress)
{
    struct exchange *exchange = context;
    const struct request *request = exchange->request;
    if (request->limit_ms && now_ms() - exchange->started_ms > request->limit_ms) {
        exchange->expired = true;
        if (exchange->client.socket >= 0)
            shutdown(exchange->client.socket, SHUT_RDWR);
    } else if (progress && request->progress) {
        request->progress(request->context, clamp_number(progress->progress.pending_bytes));
    }
}

int daemons_ask(const struct daemons *daemons, const struct user_folder *folder,
                const struct request *request, struct message *reply, struct message_fds *fds,
                struct error *error)
{
    struct place place = {0};
    text_copy(place.path, sizeof place.path, folder->path);
    struct exchange exchange = {.request = request, .started_ms = now_ms()};
    struct client *client = &exchange.client;
    client_init(client, &place,
                request->limit_ms ? request->limit_ms : daemons->settings->timeout_ms);
    client->tick = on_tick;
    client->context = &exchange;
    int result = client_connect(client, CLIENT_IF_RUNNING, error);
    if (result == 0)
        result = client_call(client, &request->message, reply, fds, error);
    client_close(client);
    if (result < 0 && exchange.expired)
        error_set(error, ETIMEDOUT, "no answer within %s",
                  text_duration((double)request->limit_ms / 1000).text);
    return result;
}
