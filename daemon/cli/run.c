/* `spillway run`: the preload, the report, and the summary. It may wrap a launcher or one rank. */
#include "daemon/cli/run.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "daemon/cli/child.h"
#include "daemon/cli/output.h"
#include "daemon/cli/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libspillway.so"

struct report {
    char path[PATH_MAX];
    char directory[PATH_MAX]; /* the temporary one, or "" if the user named the file */
    off_t start;              /* where this job's lines begin */
};

static int export(const char *name, const char *value, struct error *error)
{
    return setenv(name, value, 1) < 0 ? error_system(error, "cannot set %s", name) : 0;
}

/* Puts `last` at the end of a list of paths, and drops each element whose base name is `drop`. */
static int append_to_list(const char *name, const char *separators, const char *drop,
                          const char *last, struct error *error)
{
    const char *at = getenv(name);
    at = at ? at : "";
    char *list = grow(NULL, strlen(at) + strlen(last) + 2, 1), *end = list;
    for (size_t length; *at; at += length + (at[length] != '\0')) {
        length = strcspn(at, separators);
        *(char *)mempcpy(end, at, length) = '\0';
        if (length && !(drop && !strcmp(basename(end), drop)))
            end = stpcpy(end + length, ":");
    }
    stpcpy(end, last);
    int result = export(name, list, error);
    free(list);
    return result;
}

/* Ours goes last, so that a tool in front of it sees the program's own calls. */
static int preload(struct error *error)
{
    char path[PATH_MAX];
    if (sys_find_part("lib/" LIBRARY, path) < 0)
        return error_set(error, ENOENT, "cannot find ../lib/" LIBRARY " from this program");
    if (strpbrk(path, ":;"))
        return error_set(error, EINVAL, "%s cannot be preloaded: its path has a ':' or ';'", path);
    if (!strchr(path, ' '))
        return append_to_list("LD_PRELOAD", ": ", LIBRARY, path, error);
    /* A space separates preloads, but may stand in the search path. */
    path[strlen(path) - strlen("/" LIBRARY)] = '\0';
    if (append_to_list("LD_LIBRARY_PATH", ":", NULL, path, error) < 0)
        return -1;
    return append_to_list("LD_PRELOAD", ": ", LIBRARY, LIBRARY, error);
}

/* Under `run` the library only appends. A rank on a host that lacks the file prints a summary
 * itself. */
static int create(const struct report *report, mode_t mode, struct error *error)
{
    int fd = open(report->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, mode);
    if (fd < 0)
        return error_system(error, "cannot make %s", report->path);
    sys_close(&fd);
    return export("SPILLWAY_REPORT", report->path, error);
}

static int report_begin(struct report *report, struct error *error)
{
    const char *named = getenv("SPILLWAY_REPORT"), *parent = getenv("TMPDIR");
    struct stat about;
    if (named && *named) {
        if (path_absolute(named, report->path, error) < 0)
            return -1;
        bool exists = stat(report->path, &about) == 0;
        report->start = exists ? about.st_size : 0;
        return exists ? export("SPILLWAY_REPORT", report->path, error)
                      : create(report, 0666, error);
    }
    char directory[PATH_MAX - 16];
    parent = parent && *parent == '/' && access(parent, W_OK) == 0 ? parent : "/tmp";
    text_format(directory, sizeof directory, "%s/spillway-run-XXXXXX", parent);
    if (!mkdtemp(directory))
        return error_system(error, "cannot make a directory in %s", parent);
    text_copy(report->directory, sizeof report->directory, directory);
    text_format(report->path, sizeof report->path, "%s/report", directory);
    return create(report, 0600, error);
}

/* This process's rank if a launcher started it, else NULL. */
static const char *launched_as(void)
{
    static const char *const names[] = {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK",
                                        "PALS_RANKID", "FLUX_TASK_RANK"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]))
            return getenv(names[i]);
    /* A batch script has a SLURM_PROCID too, but is no job step. */
    return getenv("SLURM_STEP_ID") ? getenv("SLURM_PROCID") : NULL;
}

static void summarize(const struct report *report, bool succeeded)
{
    const char *rank = launched_as();
    /* Where all ranks share the user's report, one speaks for them. */
    if (rank && !*report->directory && strcmp(rank, "0") != 0)
        return;
    struct stat about;
    bool exists = stat(report->path, &about) == 0;
    if (exists && !S_ISREG(about.st_mode))
        return;
    FILE *file = fopen(exists ? report->path : "/dev/null", "re");
    if (file && fseeko(file, report->start, SEEK_SET) == 0)
        summary_say(file, rank, succeeded);
    if (file)
        fclose(file);
}

static void report_end(const struct report *report)
{
    if (*report->directory &&
        ((unlink(report->path) < 0 && errno != ENOENT) || rmdir(report->directory) < 0))
        say(SAY_INFO, "cannot remove %s: %s", report->directory, strerror(errno));
}

int command_run(const struct invocation *invocation)
{
    struct report report = {0};
    struct error error;
    if (preload(&error) < 0 || export("SPILLWAY_SUMMARY", "1", &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_USAGE;
    }
    /* The job matters more than its summary. */
    bool reporting = report_begin(&report, &error) == 0;
    if (!reporting)
        say(SAY_WARN, "%s; the summary will be brief", error.text);
    int status = child_run(invocation->operands);
    if (status < 0)
        say(SAY_ERROR, "cannot run %s: %s", invocation->operands[0], strerror(errno));
    else if (reporting)
        summarize(&report, status == 0);
    report_end(&report);
    return status < 0 ? EXIT_FAILED : child_mirror(status);
}
