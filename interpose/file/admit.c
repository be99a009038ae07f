/* Usually there is no ledger, and the open makes its own. Otherwise it waits on the one that is
 * there, and takes the step that order/open_rule.c gives. A step fails with EAGAIN when another
 * process has changed the ledger meanwhile, and the open then starts over, for some seconds. Any
 * other failure leaves the file unstaged, or refuses it if it is incomplete. */
#include "interpose/file/admit.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/claim.h"
#include "common/ledger/names.h"
#include "interpose/file/await_ledger.h"
#include "interpose/order/open_rule.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { RETRY_MS = 5, TELL_AFTER_TRIES = 400, MOST_TRIES = 3000 };

struct attempt {
    const struct applicant *applicant;
    struct admission *admission;
    struct ledger_target target;
    struct ledger_found found;
    struct ledger_wait wait;
    struct ledger_making making;
};

/* Makes this open's ledger, in place of the one found if `replaces`. With `note` it is marked. */
static int make_ledger(struct attempt *attempt, bool replaces, uint32_t flags, const char *note,
                       struct error *error)
{
    const struct applicant *applicant = attempt->applicant;
    const struct pfs_file *file = applicant->file;
    struct ledger_making *making = &attempt->making;
    struct ledger_header *header = &making->draft.header;
    bool staging = applicant->staging;
    flags |= staging && applicant->defers ? LEDGER_DEFERS : 0;
    *making = (struct ledger_making){
        .by_inode = applicant->by_inode || !staging,
        .draft = {.header = {.open_id = file->open_id,
                             .inode = file->inode,
                             .created_ns = clock_ns(CLOCK_REALTIME),
                             .owner = geteuid(),
                             .nodes = staging ? applicant->team->nodes : 0,
                             .flags = flags | (staging && applicant->by_inode ? LEDGER_LOCKS : 0),
                             .annex.birth_ns = file->birth_ns},
                  .mode = file->mode,
                  .group = file->group,
                  .lock = -1}};
    /* Until a job writes to it, an aborted file is the work of the one that died. */
    bool inherits = flags & LEDGER_ABORTED && applicant->amode & MPI_MODE_RDONLY;
    text_copy(header->job, sizeof header->job, inherits ? attempt->wait.header.job : sys_job_id());
    text_copy(header->name, sizeof header->name, ledger_target_name(&attempt->target));
    text_copy(header->note, sizeof header->note, note);
    making->draft.first.state = header->nodes == 1 ? NODE_OPEN : NODE_BLANK;
    sys_host_name(making->draft.first.host);
    if ((replaces ? ledger_replace(&attempt->target, &attempt->found, making, error)
                  : ledger_make(&attempt->target, making, error)) < 0)
        return -1;
    struct admission *admission = attempt->admission;
    admission->verdict = staging ? ADMIT_STAGED : ADMIT_ALONE;
    admission->marked = flags & LEDGER_MARKED;
    admission->aborted = flags & LEDGER_ABORTED;
    admission->locks = header->flags & LEDGER_LOCKS;
    admission->open_id = file->open_id;
    text_copy(admission->name, sizeof admission->name, making->name);
    error->code = 0;
    return 0;
}

/* A node that has failed, or was silent, may be writing just now on the strength of its last look.
 */
static void outlast_leases(const struct attempt *attempt)
{
    const struct ledger_wait *wait = &attempt->wait;
    if (!wait->is_copy && wait->header.nodes > 0 &&
        (wait->unsure || (wait->unfinished && attempt->making.old_is_live)))
        sys_sleep_ms(LEDGER_LEASE_MS * 3 / 2);
}

static int refuse(struct attempt *attempt, const char *cause)
{
    attempt->admission->verdict = ADMIT_REFUSED;
    error_set(
        &attempt->admission->error, EIO, "it is incomplete: %s. %s %s", cause,
        attempt->wait.is_copy
            ? "Copy it again once the original is complete, or accept it: spillway recover --force"
            : "Run on the nodes named: spillway recover",
        attempt->applicant->file->path);
    return 0;
}

/* An empty file beside a copied ledger may as well be one that this very open has created. */
static int supersede(struct attempt *attempt, const char *cause, struct error *error)
{
    const struct pfs_file *file = attempt->applicant->file;
    bool afresh =
        attempt->wait.is_copy && attempt->applicant->staging && sys_fresh_size(file->fd) == 0;
    if (make_ledger(attempt, true, afresh ? 0 : LEDGER_MARKED, cause, error) < 0)
        return error->code == EAGAIN ? -1 : refuse(attempt, cause);
    say(SAY_WARN, "%s is incomplete: %s. Going on; %s", file->path, cause,
        afresh ? "it is empty"
               : "those logs will not be written to it, and it stays marked incomplete until it is "
                 "truncated to zero, deleted or wholly rewritten");
    outlast_leases(attempt);
    return 0;
}

static int warn_of_abort(const struct attempt *attempt)
{
    const char *job = attempt->wait.header.job;
    say_once(SAY_WARN,
             "%s was never closed by the job that wrote it%s%s%s, and may be only partly written. "
             "Going on",
             attempt->applicant->file->path, *job ? " (" : "", job, *job ? ")" : "");
    return 0;
}

/* One who may not change the ledger goes on all the same. */
static int take_over(struct attempt *attempt, struct error *error)
{
    bool staging = attempt->applicant->staging;
    int result = make_ledger(attempt, true, LEDGER_ABORTED, "", error);
    if (result < 0 && error->code == EAGAIN)
        return -1;
    warn_of_abort(attempt);
    if (result == 0)
        outlast_leases(attempt);
    return staging ? result : 0;
}

/* Anyone may put a file in a shared directory, but only a writer of the file has a say in it. */
static bool is_planted(const struct pfs_file *file, const struct ledger_location *location)
{
    uint32_t owner;
    return !(file->mode & (S_IWGRP | S_IWOTH)) && ledger_owner(location, &owner) == 0 &&
           owner != file->owner && owner != geteuid() && owner != 0;
}

static int look_again(struct error *error)
{
    return error_set(error, EAGAIN, "the ledger keeps changing");
}

static int take_step(struct attempt *attempt, enum open_step step, const char *why,
                     struct error *error)
{
    bool staging = attempt->applicant->staging;
    const struct ledger_found *found = &attempt->found;
    switch (step) {
    case OPEN_GO_ON:
        return 0;
    case OPEN_UNSTAGED:
        return -1;
    case OPEN_LOOK_AGAIN:
        return look_again(error);
    case OPEN_REMOVE:
        if (ledger_forget(&attempt->target, found, error) < 0)
            return staging ? -1 : 0;
        return staging ? look_again(error) : 0;
    case OPEN_REPLACE:
        return make_ledger(attempt, true, 0, "", error);
    case OPEN_ANNOUNCE:
        /* Once its ranks are gone, the other open would take this one's writes for newer data, and
         * hold its logs. Told of them, it does not close early. Its nodes hear with the next ring.
         */
        if (ledger_change_flags(&found->location, found->open_id, LEDGER_SHARED, 0, error) >= 0)
            return look_again(error);
        /* fall through */
    case OPEN_SHARE:
        attempt->admission->verdict = ADMIT_SHARED;
        return 0;
    case OPEN_SUPERSEDE:
        return supersede(attempt, why, error);
    case OPEN_WARN:
        attempt->admission->open_id = found->open_id;
        return warn_of_abort(attempt);
    case OPEN_TAKE_OVER:
        return take_over(attempt, error);
    case OPEN_REFUSE:
        break;
    }
    return refuse(attempt, why);
}

static int follow_rule(struct attempt *attempt, struct error *error)
{
    const struct applicant *applicant = attempt->applicant;
    const struct pfs_file *file = applicant->file;
    struct ledger_wait *wait = &attempt->wait;
    struct error cause;
    *wait = ledger_wait_on(&attempt->found, GOAL_SETTLED, file->timeout_ms);
    wait->thorough = applicant->amode & MPI_MODE_CREATE;
    wait->yields = !applicant->recovered;
    enum ledger_outcome outcome = await_ledger(wait, applicant->team, file->path, "open", &cause);
    attempt->admission->waited = true;
    if (outcome == LEDGER_UNATTENDED) {
        attempt->admission->verdict = ADMIT_RECOVER;
        return 0;
    }
    /* What was found says whose ledger it is, so one that could not be read then is found again. */
    if (wait->header.open_id && !attempt->found.open_id)
        return look_again(error);
    struct open_facts facts = {.staging = applicant->staging,
                               .writes = !(applicant->amode & MPI_MODE_RDONLY),
                               .creates = applicant->amode & MPI_MODE_CREATE,
                               .outcome = outcome,
                               .header_read = wait->header.open_id != 0,
                               .not_a_ledger = cause.code == ENOTSUP,
                               .flags = wait->header.flags,
                               .other_inode = attempt->found.tie == TIE_UNSURE,
                               .file_is_empty = (wait->header.flags & LEDGER_MARKED) &&
                                                sys_fresh_size(file->fd) == 0,
                               .aborted = wait->aborted,
                               .dead_nodes = wait->unfinished && !wait->is_copy};
    if (facts.not_a_ledger)
        *error = cause;
    return take_step(attempt, open_rule(&facts),
                     outcome == LEDGER_ALL_DONE ? wait->header.note : cause.text, error);
}

/* No ledger speaks of this file, but those of others may have its names. */
static int make_first(struct attempt *attempt, struct error *error)
{
    if (make_ledger(attempt, false, 0, "", error) == 0)
        return 0;
    if (error->code != EEXIST)
        return -1;
    return ledger_make_room(&attempt->target, error) < 0 ? -1 : look_again(error);
}

static int apply(struct attempt *attempt, bool first, struct error *error)
{
    const struct applicant *applicant = attempt->applicant;
    /* To make both names is to find that neither is taken. */
    if (first && applicant->staging && applicant->by_inode &&
        ledger_has_pointer(sys_link_to(applicant->file->fd).text) <= 0 &&
        make_ledger(attempt, false, 0, "", error) == 0)
        return 0;
    struct ledger_found *found = &attempt->found;
    int result = 0;
    ledger_find(&attempt->target, found);
    if (found->tie == TIE_NONE || found->tie == TIE_OTHER)
        result = applicant->staging ? make_first(attempt, error) : 0;
    else if (is_planted(applicant->file, &found->location))
        result = error_set(error, EPERM, "another user has made %s", found->location.name);
    else
        result = follow_rule(attempt, error);
    ledger_found_close(found);
    return result;
}

int admit(const struct applicant *applicant, struct admission *admission)
{
    *admission = (struct admission){.verdict = ADMIT_ALONE, .waited = applicant->recovered};
    struct attempt attempt = {.applicant = applicant,
                              .admission = admission,
                              .target = pfs_file_as_target(applicant->file),
                              .making.draft.lock = -1};
    struct error error = {0};
    for (int tries = 0; apply(&attempt, tries == 0 && !applicant->recovered, &error) < 0; tries++) {
        if (error.code != EAGAIN || tries == MOST_TRIES) {
            /* Giving up is safe only where no earlier open can be behind it. */
            admission->verdict = error.code == EAGAIN ? ADMIT_REFUSED : ADMIT_ALONE;
            admission->error = error;
            break;
        }
        if (tries == TELL_AFTER_TRIES)
            say(SAY_WARN, "%s: waiting in open: %s", applicant->file->path, error.text);
        sys_sleep_ms(tries > 1 ? RETRY_MS : 0);
    }
    return attempt.making.draft.lock;
}
