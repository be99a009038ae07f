/* spillwayd: a daemon in the foreground, or one of the two keepers. */
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/config/conf.h"
#include "common/ipc/folder.h"
#include "common/ipc/job_folder.h"
#include "common/ipc/keeper_link.h"
#include "daemon/keeper/keeper.h"
#include "daemon/server/daemon.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: spillwayd [--service]\n"
    "Drains the writes that MPI jobs have staged on this node to their files.\n"
    "\n"
    "With no option, runs your daemon for the `spool` setting in the foreground.\n"
    "A job starts one by itself when it finds none.\n"
    "\n"
    "  --service           as root: serve every user on the `socket` setting\n"
    "  --on-demand FOLDER  start a detached daemon in FOLDER, as a job does\n"
    "  -h, --help          show this text\n"
    "  -V, --version       show the version\n"
    "\n"
    "Settings come from SPILLWAY_* variables, and from the file SPILLWAY_CONFIG or\n"
    "/etc/spillway/spillway.conf. See spillwayd(8) and spillway.conf(5).\n";

static int print(const char *text)
{
    return fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILED : EXIT_DONE;
}

/* systemd names the journal's stream in a variable, which outlives a redirection of stderr. */
static enum say_style stderr_style(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48];
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return SAY_PLAIN;
    text_format(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(own, stream) == 0 ? SAY_JOURNAL : SAY_PLAIN;
}

static bool load_settings(enum strictness strictness, struct settings *settings)
{
    struct error error;
    if (conf_settings(strictness, settings, &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        return false;
    }
    say_set_level(settings->log);
    return true;
}

static int run_in_foreground(void)
{
    char folder[PATH_MAX];
    struct error error;
    struct daemon_options options = {
        .folder = folder, .strictness = STRICT, .keeper_link = -1, .ready = -1};
    if (!load_settings(STRICT, &options.settings))
        return EXIT_USAGE;
    if (folder_path(options.settings.spool, folder, &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_USAGE;
    }
    if (*sys_job_id() && (job_folder_claim(folder, options.settings.timeout_ms, &error) < 0 ||
                          job_folder_serve(folder, &error) < 0)) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_FAILED;
    }
    int status = daemon_run(&options);
    return status == DAEMON_ALREADY_RUNS ? EXIT_FAILED : status;
}

/* Lenient, since a slip in the node's settings must not keep a user's logs from draining. */
static int run_for_service(const char *folder)
{
    struct daemon_options options = {.folder = folder,
                                     .strictness = LENIENT,
                                     .leaves_when_idle = true,
                                     .keeper_link = KEEPER_LINK_FD,
                                     .ready = -1};
    struct stat link;
    if (fstat(KEEPER_LINK_FD, &link) < 0 || !S_ISSOCK(link.st_mode)) {
        say(SAY_ERROR, "%s is only for the service's keeper", KEEPER_DAEMON_OPTION);
        return EXIT_USAGE;
    }
    /* It was started as /proc/self/exe, which `ps` and the journal would show as "exe". */
    (void)prctl(PR_SET_NAME, "spillwayd");
    return load_settings(LENIENT, &options.settings) ? daemon_run(&options) : EXIT_USAGE;
}

static int run_on_demand(const char *folder, int ready)
{
    struct daemon_options options = {.folder = folder,
                                     .strictness = LENIENT,
                                     .on_demand = true,
                                     .leaves_when_idle = true,
                                     .keeper_link = -1,
                                     .ready = ready};
    return load_settings(LENIENT, &options.settings) ? daemon_run(&options) : DAEMON_CANNOT_START;
}

static int run_service(void)
{
    struct settings settings;
    if (!load_settings(STRICT, &settings))
        return EXIT_USAGE;
    if (getuid() != 0 || geteuid() != 0) {
        say(SAY_ERROR, "--service needs root; without the option, it runs a daemon of your own");
        return EXIT_USAGE;
    }
    return keeper_service(&settings);
}

int main(int argc, char **argv)
{
    say_setup("spillwayd", SAY_WARN, stderr_style());
    if (argc < 2)
        return run_in_foreground();
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return print(usage);
        if (strcmp(argv[i], "--version") == 0 || strcmp(argv[i], "-V") == 0)
            return print("spillwayd " SPILLWAY_VERSION "\n");
    }

    bool service = strcmp(argv[1], "--service") == 0;
    bool on_demand = strcmp(argv[1], "--on-demand") == 0;
    bool for_service = strcmp(argv[1], KEEPER_DAEMON_OPTION) == 0;
    int expected = on_demand || for_service ? 3 : service ? 2 : 1;
    if (argc != expected) {
        if (argc > expected)
            say(SAY_ERROR, "unexpected argument '%s'; see spillwayd --help", argv[expected]);
        else
            say(SAY_ERROR, "%s needs a folder; see spillwayd --help", argv[1]);
        return EXIT_USAGE;
    }
    if (service)
        return run_service();
    return on_demand ? keeper_on_demand(argv[2], run_on_demand) : run_for_service(argv[2]);
}
