/* The ledger that an open finds decides what it does:
 *
 *   all nodes done                 removes it, and goes on
 *   draining                       waits
 *   still open, and answering      waits for what is pending now, and shares the file
 *   silent, failed or marked       fails; or with MPI_MODE_CREATE supersedes it and keeps the mark
 */
#include "interpose/file/admit.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/claim.h"
#include "interpose/file/waiting.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { RETRY_MS = 5, CLAIM_PATIENCE_MS = 15000 };

struct applicant {
    struct handle *handle;
    const struct stat *target;
    bool staging;
    struct admission *admission;
};

/* Makes this open's ledger, in place of `old` unless that is NULL. With `note` it is marked. */
static int make_ledger(const struct applicant *applicant, const struct ledger_header *old,
                       const char *note, struct error *error)
{
    const struct handle *handle = applicant->handle;
    struct ledger_header header = {.open_id = handle->open_id,
                                   .inode = handle->inode,
                                   .created_ns = clock_ns(CLOCK_REALTIME),
                                   .owner = geteuid(),
                                   .nodes = applicant->staging ? handle->team.nodes : 0,
                                   .flags = note ? LEDGER_MARKED : 0};
    text_copy(header.job, sizeof header.job, sys_job_id());
    text_copy(header.name, sizeof header.name, strrchr(handle->path, '/') + 1);
    text_copy(header.note, sizeof header.note, note ? note : "");
    struct ledger_page page = {.state = NODE_OPEN}, *first = header.nodes == 1 ? &page : NULL;
    sys_host_name(page.host);
    /* Whoever may write the file may ring the bell. */
    mode_t mode = (applicant->target->st_mode & 0666) | 0600;
    if ((old ? ledger_replace(&handle->location, old->open_id, &header, first, mode, error)
             : ledger_create(&handle->location, &header, first, mode, error)) < 0)
        return -1;
    applicant->admission->verdict = applicant->staging ? ADMIT_STAGED : ADMIT_ALONE;
    applicant->admission->marked = note != NULL;
    applicant->admission->open_id = handle->open_id;
    error->code = 0;
    return 0;
}

static int refuse(const struct applicant *applicant, const struct error *cause)
{
    const char *path = applicant->handle->path;
    struct admission *admission = applicant->admission;
    admission->verdict = ADMIT_REFUSED;
    error_set(&admission->error, EIO,
              "it is incomplete: %s. Run on the nodes named: spillway recover %s", cause->text,
              path);
    return 0;
}

/* Anyone may put a file in a shared directory, but only a writer of the target has a say in it. */
static bool is_planted(const struct applicant *applicant)
{
    const struct ledger_location *location = &applicant->handle->location;
    struct stat ledger;
    return !(applicant->target->st_mode & (S_IWGRP | S_IWOTH)) &&
           fstatat(location->directory, location->name, &ledger, AT_SYMLINK_NOFOLLOW) == 0 &&
           ledger.st_uid != applicant->target->st_uid && ledger.st_uid != geteuid() &&
           ledger.st_uid != 0;
}

static int deal_with_broken(const struct applicant *applicant, const struct ledger_header *old,
                            const struct error *cause, struct error *error)
{
    const struct handle *handle = applicant->handle;
    bool same_file = !old->open_id || old->inode == handle->inode;
    if (!same_file)
        return applicant->staging ? make_ledger(applicant, old, NULL, error) : 0;
    if (!(handle->amode & MPI_MODE_CREATE))
        return refuse(applicant, cause);
    if (make_ledger(applicant, old, cause->text, error) < 0)
        return error->code == EAGAIN ? -1 : refuse(applicant, cause);
    say(SAY_WARN,
        "%s is incomplete: %s. Going on; those logs will not be written to it, and it stays marked "
        "incomplete until it is truncated to zero, deleted or wholly rewritten",
        handle->path, cause->text);
    /* A failed node may be trying again just now. */
    if (old->nodes > 0)
        sys_sleep_ms(LEDGER_LEASE_MS * 3 / 2);
    return 0;
}

/* Once its ranks are gone, the other open would take this one's writes for newer data, and hold its
 * logs. Told of them, it does not close early. Its nodes hear of it with the next ring. */
static bool announce_sharing(const struct handle *handle, uint64_t open_id)
{
    struct ledger ledger;
    struct error ignored;
    if (ledger_open(&handle->location, &ledger, &ignored) < 0)
        return false;
    ledger.header.flags |= LEDGER_SHARED;
    bool told = ledger.header.open_id != open_id || ledger_write_header(&ledger, &ignored) == 0;
    ledger_close(&ledger);
    return told;
}

/* Fails with EAGAIN if it should look again. */
static int apply(const struct applicant *applicant, struct error *error)
{
    struct handle *handle = applicant->handle;
    if (applicant->staging && make_ledger(applicant, NULL, NULL, error) == 0)
        return 0;
    if (!applicant->staging &&
        faccessat(handle->location.directory, handle->location.name, F_OK,
                  AT_SYMLINK_NOFOLLOW | AT_EACCESS) < 0 &&
        errno == ENOENT)
        return 0;
    if (is_planted(applicant))
        return error_set(error, EPERM, "another user has made %s", handle->location.name);
    struct ledger_wait wait = {.location = &handle->location,
                               .goal = GOAL_SETTLED,
                               .timeout_ms = handle->settings.timeout_ms,
                               .thorough = handle->amode & MPI_MODE_CREATE};
    struct error cause;
    struct stat now;
    switch (waiting_on_ledger(&wait, &handle->team, handle->path, "open", &cause)) {
    case LEDGER_REACHED:
        if (!(handle->amode & MPI_MODE_RDONLY) && !(wait.header.flags & LEDGER_SHARED) &&
            announce_sharing(handle, wait.open_id))
            return error_set(error, EAGAIN, "the ledger keeps changing");
        applicant->admission->verdict = ADMIT_SHARED;
        return 0;
    case LEDGER_ALL_DONE:
        if ((wait.header.flags & LEDGER_MARKED) &&
            (stat(handle->path, &now) < 0 || now.st_size > 0)) {
            error_set(&cause, EIO, "%s", wait.header.note);
            return deal_with_broken(applicant, &wait.header, &cause, error);
        }
        if (ledger_remove(&handle->location, wait.open_id, error) < 0)
            return applicant->staging ? -1 : 0;
        return applicant->staging ? error_set(error, EAGAIN, "the ledger keeps changing") : 0;
    case LEDGER_BROKEN:
        return deal_with_broken(applicant, &wait.header, &cause, error);
    case LEDGER_TROUBLE:
        if (cause.code != ENOTSUP)
            return refuse(applicant, &cause);
        *error = cause;
        return -1;
    default:
        /* Either it has just gone, or none could be made. */
        if (wait.open_id || (applicant->staging && error->code == EEXIST))
            error_set(error, EAGAIN, "the ledger keeps changing");
        return applicant->staging || wait.open_id ? -1 : 0;
    }
}

void admit(struct handle *handle, const struct stat *target, bool staging,
           struct admission *admission)
{
    struct applicant applicant = {handle, target, staging, admission};
    *admission = (struct admission){.verdict = ADMIT_ALONE};
    struct error error = {0};
    for (int64_t waited = 0; apply(&applicant, &error) < 0; waited += RETRY_MS) {
        if (error.code != EAGAIN || waited > CLAIM_PATIENCE_MS) {
            /* Giving up is safe only where no earlier open can be behind it. */
            admission->verdict = error.code == EAGAIN ? ADMIT_REFUSED : ADMIT_ALONE;
            admission->error = error;
            return;
        }
        sys_sleep_ms(waited ? RETRY_MS : 0);
    }
}

int admit_deletion(const char *name, const struct settings *settings, const word *arguments)
{
    struct ledger_location location;
    struct error cause, error;
    struct stat status;
    /* Deleting a link leaves its target alone. */
    if ((lstat(name, &status) == 0 && S_ISLNK(status.st_mode)) ||
        ledger_locate(name, &location, NULL, &error) < 0)
        return forward(CALL_File_delete, arguments);
    struct ledger_wait wait = {.location = &location,
                               .goal = GOAL_SETTLED,
                               .timeout_ms = settings->timeout_ms,
                               .thorough = true};
    struct team alone = {.comm = MPI_COMM_NULL};
    enum ledger_outcome outcome = waiting_on_ledger(&wait, &alone, name, "delete", &cause);
    /* The ledger goes last, so that an incomplete file is never without it. */
    int code = forward(CALL_File_delete, arguments);
    bool gone = lstat(name, &status) < 0 && errno == ENOENT;
    if (gone && outcome == LEDGER_BROKEN)
        say(SAY_WARN, "%s is deleted while incomplete: %s", name, cause.text);
    /* EAGAIN: the last daemon to finish is removing it at this moment. */
    if (gone && (outcome == LEDGER_BROKEN || outcome == LEDGER_ALL_DONE) &&
        ledger_remove(&location, wait.open_id, &error) < 0 && error.code != EAGAIN)
        say(SAY_WARN, "%s: %s", name, error.text);
    sys_close(&location.directory);
    return code;
}
