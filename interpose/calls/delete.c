#include "interpose/calls/delete.h"

#include "common/base/sys.h"
#include "common/ledger/names.h"
#include "interpose/file/await_ledger.h"
#include "interpose/file/daemons.h"
#include "interpose/file/guard.h"
#include "interpose/file/hints.h"
#include "interpose/file/open_plan.h"
#include "interpose/mpi/names.h"

#include <errno.h>
#include <fcntl.h>

/* Waits for any earlier open of the file, has MPI delete it, and clears its ledger away. */
static int delete_with_ledger(const struct ledger_target *target, const char *name,
                              int64_t timeout_ms, const word *arguments)
{
    struct ledger_found found;
    struct error cause, error;
    struct stat status;
    struct team alone = {.comm = MPI_COMM_NULL};
    enum ledger_outcome outcome = LEDGER_GONE;
    ledger_find(target, &found);
    struct ledger_wait wait = ledger_wait_on(&found, GOAL_SETTLED, timeout_ms);
    wait.thorough = true;
    if (found.tie != TIE_NONE && found.tie != TIE_OTHER)
        outcome = await_ledger(&wait, &alone, name, "delete", &cause);
    /* The ledger goes last, so that an incomplete file is never without it. */
    int code = forward(CALL_File_delete, arguments);
    bool gone = outcome != LEDGER_GONE && lstat(name, &status) < 0 && errno == ENOENT;
    if (gone && outcome == LEDGER_BROKEN)
        say(SAY_WARN, "%s is deleted while incomplete: %s", name, cause.text);
    /* EAGAIN: the last daemon to finish is removing it at this moment. */
    if (gone && (outcome == LEDGER_BROKEN || outcome == LEDGER_ALL_DONE) &&
        ledger_forget(target, &found, &error) < 0 && error.code != EAGAIN)
        say(SAY_WARN, "%s: %s", name, error.text);
    ledger_found_close(&found);
    return code;
}

static int delete_file(const char *name, int64_t timeout_ms, const word *arguments)
{
    struct ledger_location location;
    struct error error;
    struct stat status;
    char path[PATH_MAX];
    /* Deleting a link leaves its target alone. */
    if ((lstat(name, &status) == 0 && S_ISLNK(status.st_mode)) ||
        ledger_locate(name, &location, path, &error) < 0)
        return forward(CALL_File_delete, arguments);
    struct ledger_target target = ledger_target_at(location.directory, path);
    int code = delete_with_ledger(&target, name, timeout_ms, arguments);
    sys_close(&location.directory);
    return code;
}

int serve_delete(word *arguments)
{
    if (!arguments[0])
        return forward(CALL_File_delete, arguments);
    const char *name = name_without_prefix((const char *)arguments[0]);
    char path[PATH_MAX];
    struct settings settings;
    struct place place;
    struct error error;
    bool named = name_absolute(AT_FDCWD, name, path);
    hints_for_path(named ? path : name, (MPI_Info)arguments[1], &settings);
    if (place_choose(&settings, &place, &error) == 0)
        (void)daemons_add(&place, settings.timeout_ms, false);
    bool refused;
    if (guard_deletion(name, &refused) == DEFERRAL_QUEUED)
        return MPI_SUCCESS;
    if (refused)
        return MPI_ERR_IO;
    if (open_plan_await_alone(name, &settings, &error) < 0) {
        say(SAY_ERROR, "%s: %s", name, error.text);
        return MPI_ERR_IO;
    }
    int code = delete_file(name, settings.timeout_ms, arguments);
    if (code == MPI_SUCCESS && named)
        guard_lift_name(path);
    return code;
}
