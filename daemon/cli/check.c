/* `spillway check`: one line for each part of the set-up. Only a FAIL makes the status non-zero. */
#include "daemon/cli/check.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/trial.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum grade { OK, NOTE, WARN, FAIL };

PRINTF_LIKE(3) static void tell(int *status, enum grade grade, const char *format, ...)
{
    static const char *const names[] = {"ok", "note", "warn", "FAIL"};
    struct long_text line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    printf("%-5s %s\n", names[grade], escaped(line.text).text);
    output_flush();
    *status = grade == FAIL ? EXIT_FAILED : *status;
}

static void check_settings(int *status, const struct settings *settings)
{
    char changed[2048] = "";
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        char value[PATH_MAX];
        size_t used = strlen(changed);
        settings_format(settings, setting, value, sizeof value);
        if (settings->origin[setting] != FROM_DEFAULT)
            text_format(changed + used, sizeof changed - used, " %s=%s", setting_info(setting)->key,
                        value);
    }
    tell(status, OK, "settings:%s", *changed ? changed : " all as by default");
    if (!settings->cache)
        tell(status, WARN, "cache = disable: only files that a rule or a hint enables are staged");
}

static void check_library(int *status)
{
    static const struct {
        const char *part, *name;
    } back_ends[] = {{"lib/spillway/mpich.so", "MPICH"}, {"lib/spillway/openmpi.so", "Open MPI"}};
    char path[PATH_MAX];
    if (sys_find_part("lib/libspillway.so", path) < 0)
        tell(status, FAIL, "library: ../lib/libspillway.so is missing; build or install it again");
    else if (!dlopen(path, RTLD_NOW | RTLD_LOCAL))
        tell(status, FAIL, "library: %s", dlerror());
    else
        tell(status, OK, "library: %s", path);
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(back_ends); i++) {
        bool found = sys_find_part(back_ends[i].part, path) == 0 && access(path, R_OK) == 0;
        tell(status, found ? OK : NOTE, "back end for %s: %s", back_ends[i].name,
             found ? path : "not built; jobs under that MPI write directly");
        any |= found;
    }
    if (!any)
        tell(status, FAIL, "no back end: install an MPI with its headers, and build again");
}

static void check_file_system(int *status, const char *folder)
{
    static const char in_memory[] = "logs take memory from the job, and a reboot loses them";
    static const char remote[] = "staging on a network file system gains nothing";
    static const struct {
        uint32_t magic;
        const char *name, *risk;
    } kinds[] = {
        {TMPFS_MAGIC, "tmpfs", in_memory},
        {RAMFS_MAGIC, "ramfs", in_memory},
        {NFS_SUPER_MAGIC, "NFS", remote},
        {0x0bd00bd0, "Lustre", remote},
        {0x47504653, "GPFS", remote},
        {0x19830326, "BeeGFS", remote},
        {0x00c36400, "CephFS", remote},
        {0xaad7aaea, "PanFS", remote},
        {0x20030528, "OrangeFS", remote},
        {0xff534d42, "CIFS", remote},
        {0xfe534d42, "SMB", remote},
        {AFS_SUPER_MAGIC, "AFS", remote},
        {V9FS_MAGIC, "9p", remote},
        {0x65735546, "FUSE", "if it is a network file system, staging there gains nothing"},
    };
    struct statfs about;
    if (statfs(folder, &about) < 0) {
        tell(status, FAIL, "spool: %s: %s", folder, strerror(errno));
        return;
    }
    tell(status, OK, "spool: %s, %s free", folder,
         text_size((int64_t)about.f_bavail * about.f_bsize).text);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((uint32_t)about.f_type == kinds[i].magic)
            tell(status, WARN, "the spool is on %s: %s. Set `spool` to a directory on a local SSD",
                 kinds[i].name, kinds[i].risk);
}

static void check_write(int *status, struct client *client, const char *folder,
                        const char *directory)
{
    struct error error;
    struct stat spool, target;
    int64_t started = now_ms();
    if (probe_write(client, directory, &error) < 0) {
        tell(status, FAIL, "trial write: %s", error.text);
        return;
    }
    tell(status, OK, "trial write: staged, drained to %s and read back in %s", directory,
         text_duration((double)(now_ms() - started) / 1000).text);
    if (stat(folder, &spool) == 0 && stat(directory, &target) == 0 && spool.st_dev == target.st_dev)
        tell(status, NOTE,
             "%s is on the spool's file system, so staging gains little there. To try the "
             "parallel file system, run: spillway check DIRECTORY",
             directory);
}

static void check_state(int *status, const struct daemons *daemons)
{
    struct node_status node = node_status_take(daemons);
    if (node.overall.paused)
        tell(status, WARN, "draining is paused. To go on, run: spillway resume");
    for (size_t i = 0; i < node.silent_count; i++)
        tell(status, FAIL, "no daemon answers for %s: %s", node.silent[i].spool,
             node.silent[i].error);
    for (size_t i = 0; i < node.file_count; i++) {
        struct long_text advice;
        if (file_status_is_stuck(&node.files[i])) {
            file_status_explain(&node.files[i], advice.text, sizeof advice.text);
            tell(status, FAIL, "%s", advice.text);
        }
    }
    node_status_free(&node);
}

static void check_daemon(int *status, const struct daemons *daemons, const char *directory)
{
    const char *folder = daemons->folders[0].path;
    struct client client;
    struct error error;
    client_init(&client, &daemons->place, daemons->settings->timeout_ms);
    if (client_connect(&client, CLIENT_START, &error) < 0) {
        tell(status, FAIL, "daemon: %s. %s", error.text,
             daemons->place.service ? "See: journalctl -u spillway"
                                    : "Set `spool` to a local directory that you may write to");
        return;
    }
    tell(status, OK, "daemon: pid %d, %s", client.pid,
         daemons->place.service          ? "under the service"
         : client.flags & FLAG_ON_DEMAND ? "started on demand"
                                         : "in the foreground");
    if (client.flags & FLAG_IN_JOB && daemons->settings->close == CLOSE_DETACH)
        tell(status, WARN, "this daemon ends with its job, so close = detach acts as finalize");
    check_file_system(status, folder);
    check_write(status, &client, folder, directory);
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
    int status = EXIT_DONE;
    check_settings(&status, &invocation->settings);
    check_library(&status);
    struct daemons daemons;
    if (daemons_find(&daemons, &invocation->settings) < 0)
        return EXIT_FAILED;
    check_daemon(&status, &daemons, directory);
    daemons_free(&daemons);
    return status;
}
