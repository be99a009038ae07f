/* `spillway check`: one line for each part of the set-up. Only a FAIL makes the status non-zero. */
#include "daemon/cli/check.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/config/conf.h"
#include "daemon/cli/check_directory.h"
#include "daemon/cli/check_line.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

static void add_pair(void *context, const char *key, const char *value)
{
    struct long_text *list = context;
    size_t used = strlen(list->text);
    text_format(list->text + used, sizeof list->text - used, " %s=%s", key, value);
}

/* `within` stands for any file in the directory. */
static void check_settings(int *status, const struct conf *conf, const struct settings *settings,
                           const char *within)
{
    struct long_text changed = {""}, ruled = {""};
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        char value[PATH_MAX];
        enum origin origin = settings->origin[setting];
        settings_format(settings, setting, value, sizeof value);
        if (origin != FROM_DEFAULT)
            add_pair(origin == FROM_RULE ? &ruled : &changed, setting_info(setting)->key, value);
    }
    conf_each_hint(conf, within, add_pair, &ruled);
    check_line(status, GRADE_OK, "settings:%s",
               *changed.text ? changed.text : " all as by default");
    if (conf_has_rules(conf))
        check_line(status, GRADE_OK, "rules for %s:%s", within,
                   *ruled.text ? ruled.text : " no change");
    if (!settings->cache && settings->origin[SETTING_CACHE] == FROM_RULE)
        check_line(status, GRADE_WARN, "cache = disable: a rule turns staging off in %s", within);
    else if (!settings->cache)
        check_line(status, GRADE_WARN,
                   "cache = disable: only files that a rule or a hint enables are staged");
}

static void check_library(int *status)
{
    static const struct {
        const char *part, *name;
    } back_ends[] = {{"lib/spillway/mpich.so", "MPICH"}, {"lib/spillway/openmpi.so", "Open MPI"}};
    char path[PATH_MAX];
    if (sys_find_part("lib/libspillway.so", path) < 0)
        check_line(status, GRADE_FAIL,
                   "library: ../lib/libspillway.so is missing; build or install it again");
    else if (!dlopen(path, RTLD_NOW | RTLD_LOCAL))
        check_line(status, GRADE_FAIL, "library: %s", dlerror());
    else
        check_line(status, GRADE_OK, "library: %s", path);
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(back_ends); i++) {
        bool found = sys_find_part(back_ends[i].part, path) == 0 && access(path, R_OK) == 0;
        check_line(status, found ? GRADE_OK : GRADE_NOTE, "back end for %s: %s", back_ends[i].name,
                   found ? path : "not built; jobs under that MPI write directly");
        any |= found;
    }
    if (!any)
        check_line(status, GRADE_FAIL,
                   "no back end: install an MPI with its headers, and build again");
}

static const char *risk_as_spool(const struct filesystem *filesystem)
{
    if (filesystem->medium == MEDIUM_MEMORY)
        return "logs take memory from the job, and a reboot loses them";
    if (filesystem->medium == MEDIUM_NETWORK)
        return "staging on a network file system gains nothing";
    /* What has no row of its own is most likely a local disk. */
    return filesystem->medium == MEDIUM_UNKNOWN && filesystem->magic
               ? "if it is a network file system, staging there gains nothing"
               : NULL;
}

static void check_spool(int *status, const char *folder)
{
    struct statfs about;
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstatfs(fd, &about) < 0) {
        check_line(status, GRADE_FAIL, "spool: %s: %s", folder, strerror(errno));
    } else {
        const struct filesystem *filesystem = filesystem_of(fd);
        check_line(status, GRADE_OK, "spool: %s, %s free", folder,
                   text_size((int64_t)about.f_bavail * about.f_bsize).text);
        if (risk_as_spool(filesystem))
            check_line(status, GRADE_WARN,
                       "the spool is on %s: %s. Set `spool` to a directory on a local SSD",
                       filesystem->name, risk_as_spool(filesystem));
    }
    sys_close(&fd);
}

static void check_state(int *status, const struct daemons *daemons)
{
    struct node_status node = node_status_take(daemons);
    if (node.overall.paused)
        check_line(status, GRADE_WARN, "draining is paused. To go on, run: spillway resume");
    for (size_t i = 0; i < node.silent_count; i++)
        check_line(status, GRADE_FAIL, "no daemon answers for %s: %s", node.silent[i].spool,
                   node.silent[i].error);
    for (size_t i = 0; i < node.file_count; i++) {
        struct long_text advice;
        if (file_status_is_stuck(&node.files[i])) {
            file_status_explain(&node.files[i], advice.text, sizeof advice.text);
            check_line(status, GRADE_FAIL, "%s", advice.text);
        }
    }
    node_status_free(&node);
}

/* The connection keeps a daemon that was started on demand from going idle. */
static void check_daemon(int *status, struct daemons *daemons, const char *directory, bool timed)
{
    struct client client;
    struct error error;
    int result = daemons_start_own(daemons, &error);
    client_init(&client, &daemons->place, daemons->settings->timeout_ms);
    if (result < 0 || client_connect(&client, CLIENT_START, &error) < 0) {
        check_line(status, GRADE_FAIL, "daemon: %s. %s", error.text,
                   daemons->place.service
                       ? "See: journalctl -u spillway"
                       : "Set `spool` to a local directory that you may write to");
        return;
    }
    check_line(status, GRADE_OK, "daemon: pid %d, %s", client.pid,
               daemons->place.service          ? "under the service"
               : client.flags & FLAG_ON_DEMAND ? "started on demand"
                                               : "in the foreground");
    if (client.flags & FLAG_IN_JOB && daemons->settings->close == CLOSE_DETACH)
        check_line(status, GRADE_WARN,
                   "this daemon ends with its job, so close = detach acts as finalize");
    check_spool(status, daemons->folders[0].path);
    check_directory(status, daemons, directory, timed);
    client_close(&client);
    check_state(status, daemons);
}

int command_check(const struct invocation *invocation)
{
    /* With no directory named, any that can be written to will do. */
    const char *named = *invocation->operands;
    const char *wanted = named ? named : access(".", W_OK) == 0 ? "." : "/tmp";
    char directory[PATH_MAX];
    if (!realpath(wanted, directory)) {
        say(SAY_ERROR, "%s: %s", wanted, strerror(errno));
        return EXIT_USAGE;
    }
    char within[PATH_MAX + 1];
    text_format(within, sizeof within, "%s/", directory[1] ? directory : "");
    struct settings settings;
    struct error error;
    struct conf *conf = conf_load(STRICT, &error);
    int status = EXIT_DONE;
    if (!conf || conf_resolve(conf, within, STRICT, &settings, &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        conf_free(conf);
        return EXIT_USAGE;
    }
    check_settings(&status, conf, &settings, within);
    conf_free(conf);
    check_library(&status);
    struct daemons daemons;
    if (daemons_find(&daemons, &settings) < 0)
        return EXIT_FAILED;
    check_daemon(&status, &daemons, directory, named != NULL);
    daemons_free(&daemons);
    return status;
}
