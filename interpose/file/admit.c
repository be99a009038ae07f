/* Usually there is no ledger, and the open makes its own. Otherwise it waits on the one that is
 * there, and takes the step that order/open_rule.c gives. A step fails with EAGAIN when another
 * process has changed the ledger meanwhile, and the open then starts over, for some seconds. Any
 * other failure leaves the file unstaged, or refuses it if it is incomplete. */
#include "interpose/file/admit.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/claim.h"
#include "interpose/file/await_ledger.h"
#include "interpose/order/open_rule.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { RETRY_MS = 5, CLAIM_PATIENCE_MS = 15000 };

/* Makes this open's ledger, in place of `old` unless that is NULL. With `note` it is marked. */
static int make_ledger(const struct applicant *applicant, const struct ledger_header *old,
                       const char *note, struct admission *admission, struct error *error)
{
    const struct pfs_file *file = applicant->file;
    struct ledger_header header = {.open_id = file->open_id,
                                   .inode = file->inode,
                                   .created_ns = clock_ns(CLOCK_REALTIME),
                                   .owner = geteuid(),
                                   .nodes = applicant->staging ? applicant->team->nodes : 0,
                                   .flags = note ? LEDGER_MARKED : 0};
    text_copy(header.job, sizeof header.job, sys_job_id());
    text_copy(header.name, sizeof header.name, strrchr(file->path, '/') + 1);
    text_copy(header.note, sizeof header.note, note ? note : "");
    struct ledger_page page = {.state = NODE_OPEN}, *first = header.nodes == 1 ? &page : NULL;
    sys_host_name(page.host);
    /* Whoever may write the file may ring the bell. */
    mode_t mode = (file->mode & 0666) | 0600;
    if ((old ? ledger_replace(&file->ledger, old->open_id, &header, first, mode, error)
             : ledger_create(&file->ledger, &header, first, mode, error)) < 0)
        return -1;
    admission->verdict = applicant->staging ? ADMIT_STAGED : ADMIT_ALONE;
    admission->marked = note != NULL;
    admission->open_id = file->open_id;
    error->code = 0;
    return 0;
}

static int refuse(const char *path, const char *cause, struct admission *admission)
{
    admission->verdict = ADMIT_REFUSED;
    error_set(&admission->error, EIO,
              "it is incomplete: %s. Run on the nodes named: spillway recover %s", cause, path);
    return 0;
}

static int supersede(const struct applicant *applicant, const struct ledger_header *old,
                     const char *cause, struct admission *admission, struct error *error)
{
    const char *path = applicant->file->path;
    if (make_ledger(applicant, old, cause, admission, error) < 0)
        return error->code == EAGAIN ? -1 : refuse(path, cause, admission);
    say(SAY_WARN,
        "%s is incomplete: %s. Going on; those logs will not be written to it, and it stays marked "
        "incomplete until it is truncated to zero, deleted or wholly rewritten",
        path, cause);
    /* A failed node may be trying again just now. */
    if (old->nodes > 0)
        sys_sleep_ms(LEDGER_LEASE_MS * 3 / 2);
    return 0;
}

/* Once its ranks are gone, the other open would take this one's writes for newer data, and hold its
 * logs. Told of them, it does not close early. Its nodes hear of it with the next ring. */
static bool announce_sharing(const struct ledger_location *location, uint64_t open_id)
{
    struct ledger ledger;
    struct error ignored;
    if (ledger_open(location, &ledger, &ignored) < 0)
        return false;
    ledger.header.flags |= LEDGER_SHARED;
    bool told = ledger.header.open_id != open_id || ledger_write_header(&ledger, &ignored) == 0;
    ledger_close(&ledger);
    return told;
}

/* Anyone may put a file in a shared directory, but only a writer of the file has a say in it. */
static bool is_planted(const struct pfs_file *file)
{
    uint32_t owner;
    return !(file->mode & (S_IWGRP | S_IWOTH)) && ledger_owner(&file->ledger, &owner) == 0 &&
           owner != file->owner && owner != geteuid() && owner != 0;
}

static int look_again(struct error *error)
{
    return error_set(error, EAGAIN, "the ledger keeps changing");
}

/* `error` comes in as the reason why no ledger could be made, if the applicant is staging. */
static int follow_rule(const struct applicant *applicant, struct admission *admission,
                       struct error *error)
{
    const struct pfs_file *file = applicant->file;
    struct ledger_wait wait = {.location = &file->ledger,
                               .goal = GOAL_SETTLED,
                               .timeout_ms = file->timeout_ms,
                               .thorough = applicant->amode & MPI_MODE_CREATE};
    struct error cause;
    enum ledger_outcome outcome = await_ledger(&wait, applicant->team, file->path, "open", &cause);
    admission->waited = true;
    struct open_facts facts = {.staging = applicant->staging,
                               .writes = !(applicant->amode & MPI_MODE_RDONLY),
                               .creates = applicant->amode & MPI_MODE_CREATE,
                               .name_was_taken = error->code == EEXIST,
                               .outcome = outcome,
                               .header_read = wait.header.open_id != 0,
                               .not_a_ledger = cause.code == ENOTSUP,
                               .flags = wait.header.flags,
                               .other_inode = wait.header.inode != file->inode,
                               .file_is_empty = (wait.header.flags & LEDGER_MARKED) &&
                                                sys_fresh_size(file->fd) == 0};
    const char *why = outcome == LEDGER_ALL_DONE ? wait.header.note : cause.text;
    switch (open_rule(&facts)) {
    case OPEN_GO_ON:
        return 0;
    case OPEN_UNSTAGED:
        if (facts.not_a_ledger)
            *error = cause;
        return -1;
    case OPEN_LOOK_AGAIN:
        return look_again(error);
    case OPEN_REMOVE:
        if (ledger_remove(&file->ledger, wait.open_id, error) < 0)
            return applicant->staging ? -1 : 0;
        return applicant->staging ? look_again(error) : 0;
    case OPEN_REPLACE:
        return make_ledger(applicant, &wait.header, NULL, admission, error);
    case OPEN_ANNOUNCE:
        if (announce_sharing(&file->ledger, wait.open_id))
            return look_again(error);
        /* fall through */
    case OPEN_SHARE:
        admission->verdict = ADMIT_SHARED;
        return 0;
    case OPEN_SUPERSEDE:
        return supersede(applicant, &wait.header, why, admission, error);
    case OPEN_REFUSE:
        break;
    }
    return refuse(file->path, why, admission);
}

static int apply(const struct applicant *applicant, struct admission *admission,
                 struct error *error)
{
    const struct ledger_location *location = &applicant->file->ledger;
    if (applicant->staging && make_ledger(applicant, NULL, NULL, admission, error) == 0)
        return 0;
    if (!applicant->staging && ledger_exists(location) == 0)
        return 0;
    if (is_planted(applicant->file))
        return error_set(error, EPERM, "another user has made %s", location->name);
    return follow_rule(applicant, admission, error);
}

void admit(const struct applicant *applicant, struct admission *admission)
{
    *admission = (struct admission){.verdict = ADMIT_ALONE};
    struct error error = {0};
    for (int64_t waited = 0; apply(applicant, admission, &error) < 0; waited += RETRY_MS) {
        if (error.code != EAGAIN || waited > CLAIM_PATIENCE_MS) {
            /* Giving up is safe only where no earlier open can be behind it. */
            admission->verdict = error.code == EAGAIN ? ADMIT_REFUSED : ADMIT_ALONE;
            admission->error = error;
            return;
        }
        sys_sleep_ms(waited ? RETRY_MS : 0);
    }
}
