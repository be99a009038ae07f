#include "daemon/cli/daemons.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "daemon/cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_source(struct node *node, const char *folder, uid_t uid, bool own)
{
    node->sources = grow(node->sources, node->count + 1, sizeof *node->sources);
    struct source *source = &node->sources[node->count++];
    *source = (struct source){.uid = uid, .own = own};
    text_copy(source->folder, sizeof source->folder, folder);
}

static bool service_folder(const char *spool, uid_t uid, char path[PATH_MAX])
{
    return text_format(path, PATH_MAX, "%s/" SERVICE_FOLDER_FORMAT, spool, uid);
}

/* A folder counts only under its owner's name, so nobody can pose as another user. */
static void add_service_folder(struct node *node, const char *spool, const char *name)
{
    char path[PATH_MAX], expected[PATH_MAX];
    struct stat about;
    if (strncmp(name, SERVICE_FOLDER_FORMAT, strcspn(SERVICE_FOLDER_FORMAT, "%")) != 0 ||
        !text_format(path, sizeof path, "%s/%s", spool, name) || lstat(path, &about) < 0 ||
        !S_ISDIR(about.st_mode) || !service_folder(spool, about.st_uid, expected) ||
        strcmp(path, expected) != 0 || !strcmp(path, node->sources[0].folder))
        return;
    add_source(node, path, about.st_uid, false);
}

static int add_service_folders(struct node *node, const char *spool, struct error *error)
{
    if (geteuid() != 0) {
        char name[32];
        text_format(name, sizeof name, SERVICE_FOLDER_FORMAT, geteuid());
        add_service_folder(node, spool, name);
        return 0;
    }
    struct dirent **names;
    int count = scandir(spool, &names, NULL, versionsort);
    if (count < 0)
        return node->place.service ? error_system(error, "cannot list the spool %s", spool) : 0;
    for (int i = 0; i < count; i++) {
        add_service_folder(node, spool, names[i]->d_name);
        free(names[i]);
    }
    free(names);
    return 0;
}

static int find_sources(struct node *node, struct error *error)
{
    const struct settings *settings = node->settings;
    if (place_choose(settings, &node->place, error) < 0)
        return -1;
    if (!node->place.service) {
        add_source(node, node->place.path, geteuid(), true);
        /* A stopped service may have left logs, and they must not pass for an empty spool. */
        char inner[PATH_MAX];
        struct stat about;
        bool nested =
            text_format(inner, sizeof inner, "%s/" SERVICE_SHARED_NAME, settings->spool) &&
            lstat(inner, &about) == 0 && S_ISDIR(about.st_mode) && about.st_uid == 0;
        return add_service_folders(node, nested ? inner : settings->spool, error);
    }
    char folder[PATH_MAX];
    if (!service_find(node->place.path, &node->service))
        return error_set(error, EAGAIN, "the service on %s has just stopped", node->place.path);
    if (!service_folder(node->service.spool, geteuid(), folder))
        return error_set(error, ENAMETOOLONG, "the service's spool has too long a name");
    node->all_users = geteuid() == 0;
    add_source(node, folder, geteuid(), true);
    return add_service_folders(node, node->service.spool, error);
}

int node_open(struct node *node, const struct settings *settings)
{
    struct error error;
    *node = (struct node){.settings = settings};
    if (find_sources(node, &error) == 0)
        return 0;
    say(SAY_ERROR, "%s", error.text);
    node_close(node);
    return -1;
}

void node_close(struct node *node)
{
    free(node->sources);
    node->sources = NULL;
    node->count = 0;
}

void node_narrow(struct node *node, uid_t user)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->count; i++)
        if (node->sources[i].uid == user)
            node->sources[kept++] = node->sources[i];
    node->count = kept;
}

enum folder_state source_state(const struct source *source)
{
    int folder = open(source->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return FOLDER_IS_IDLE;
    enum folder_state state = folder_is_served(folder)  ? FOLDER_IS_SERVED
                              : folder_has_logs(folder) ? FOLDER_IS_ABANDONED
                                                        : FOLDER_IS_IDLE;
    sys_close(&folder);
    return state;
}

int node_start(const struct node *node, struct error *error)
{
    struct client client;
    client_init(&client, &node->place, node->settings->timeout_ms);
    int result = client_connect(&client, CLIENT_START, error);
    client_close(&client);
    return result;
}

bool node_revive(const struct node *node)
{
    struct error error;
    if (source_state(&node->sources[0]) != FOLDER_IS_ABANDONED || node_start(node, &error) == 0)
        return true;
    say_once(SAY_WARN, "cannot start a daemon for %s: %s", node->sources[0].folder, error.text);
    return false;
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
        request->progress(request->context,
                          MAX(0, MIN(progress->progress.pending_bytes, NUMBER_MAX)));
    }
}

int source_ask(const struct node *node, const struct source *source, const struct request *request,
               struct message *reply, struct message_fds *fds, struct error *error)
{
    struct place place = {0};
    text_copy(place.path, sizeof place.path, source->folder);
    struct exchange exchange = {.request = request, .started_ms = now_ms()};
    struct client *client = &exchange.client;
    client_init(client, &place, request->limit_ms ? request->limit_ms : node->settings->timeout_ms);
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
