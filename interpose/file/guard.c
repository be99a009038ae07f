/* A guard waits until nothing of the call's files is pending, makes the call, and notes what it may
 * have changed. It runs in any thread, so it calls no MPI, and it needs no other rank.
 *
 * An open file is fenced through its handle. One that is closed early is waited for on its ledger.
 * The open ones come first, so a file that another thread is closing is met in one list at least.
 *
 * If the drain has failed, a call that would show the file's bytes or give them a new name fails
 * with EIO, so a broken checkpoint never replaces a good one.
 *
 * Under rename = defer, guard_plan.c comes first: it queues a rename or a deletion, or else waits
 * for those that concern the call's names. */
#include "interpose/file/guard.h"

#include "common/base/sys.h"
#include "common/ledger/follow.h"
#include "interpose/file/await_closed.h"
#include "interpose/file/daemons.h"
#include "interpose/file/drain_wait.h"
#include "interpose/file/fence.h"
#include "interpose/file/guard_match.h"
#include "interpose/file/guard_plan.h"
#include "interpose/file/orphan.h"
#include "interpose/file/refresh.h"
#include "interpose/file/registry.h"

#include <errno.h>
#include <fcntl.h>

struct errand {
    struct subject subject;
    const struct posix_file *other; /* of the same call */
    bool met_open, met_closed, refused;
    bool after_failed, drops_failed; /* of files whose drain has failed */
    bool preceded; /* a ledger has a name in the directory that the subject is to move to */
};

static bool means_open(struct errand *errand, const struct handle *handle)
{
    return handle->state == HANDLE_STAGED && subject_is_open(&errand->subject, &handle->file);
}

static int fence_open(struct handle *handle, unsigned flags, struct error *error)
{
    struct footprint all = footprint_of_range(WHOLE_FILE);
    if (drain_wait_others(handle, &all, error) < 0)
        return -1;
    /* Another thread's close has given up the log, and with it the handle's way to its daemon. */
    if (handle->staging.link.slot->state != SLOT_OPEN)
        return daemons_fence(&handle->waiting, &handle->unseen_spool, WHOLE_FILE, NULL, error);
    /* Other nodes would count what is cut off as still pending, and so as part of the size. */
    if (fence_range(handle, WHOLE_FILE, error) < 0 ||
        ((flags & GUARD_CUTS) && drain_wait_ledger(handle, &all, error) < 0))
        return -1;
    uint64_t news = refresh_news(handle);
    if ((news == REFRESH_ALWAYS || news != handle->posix_refreshed) &&
        refresh_before_read(handle, WHOLE_FILE, error) < 0)
        return -1;
    handle->posix_refreshed = news;
    return 0;
}

static void note_change(struct handle *handle, unsigned flags, enum change_edge edge)
{
    direct_note_change(&handle->direct, handle_board(handle), edge);
    if (flags & GUARD_CUTS)
        handle_board(handle)->size = handle->file.known_size = 0;
}

static void await_open(struct handle *handle, void *context)
{
    struct errand *errand = context;
    if (!means_open(errand, handle))
        return;
    unsigned flags = errand->subject.given->flags;
    struct error error;
    errand->met_open = true;
    pthread_mutex_lock(&handle->lock);
    int64_t fence_ns = handle->tally.times.fence_ns;
    /* An early close takes the directory over to the other list, even in the middle of a wait. */
    if (handle->file.ledger.directory >= 0 && fence_open(handle, flags, &error) < 0 &&
        handle->file.ledger.directory >= 0) {
        (void)handle_fail(handle, &error);
        errand->refused |= (flags & GUARD_CONTENT) || (flags & GUARD_CHANGES);
    }
    if (handle->tally.times.fence_ns > fence_ns)
        report_posix_wait(handle->tally.times.fence_ns - fence_ns);
    handle->tally.times.fence_ns = fence_ns;
    if ((flags & GUARD_CHANGES) && !errand->refused)
        note_change(handle, flags, CHANGE_BEGINS);
    const struct posix_file *to = errand->other;
    if ((flags & GUARD_MOVES) && S_ISREG(errand->subject.mode) && to->path)
        errand->preceded |= ledger_precede_rename(&handle->file.ledger, to->directory, to->path);
    pthread_mutex_unlock(&handle->lock);
}

struct sequel {
    struct errand *errands; /* of the call's two files */
    bool succeeded;
};

/* A directory takes the ledger with it. */
static void follow_name(struct handle *handle, const struct errand *errand,
                        const struct errand *other)
{
    struct pfs_file *file = &handle->file;
    const struct posix_file *to = other->subject.given;
    bool itself = S_ISREG(errand->subject.mode) && file->ledger.directory >= 0;
    struct error error;
    int result = 0;
    file->name_changed = true;
    if (errand->subject.given->flags & GUARD_MOVES) {
        if (itself)
            result =
                ledger_follow_rename(&file->ledger, file->open_id, to->directory, to->path, &error);
        if (other->subject.absolute)
            subject_move(&errand->subject, other->subject.absolute, file);
    } else if (itself && errand->subject.links == 1) {
        handle_board(handle)->deleted = handle->team.nodes == 1;
        result = ledger_follow_unlink(&file->ledger, file->open_id, &error);
    }
    if (result < 0)
        say(SAY_WARN, "%s: %s; check its state under its old name", file->path, error.text);
}

static void follow_open(struct handle *handle, void *context)
{
    const struct sequel *sequel = context;
    for (int i = 0; i < 2; i++) {
        struct errand *errand = &sequel->errands[i];
        if (!errand->met_open || !means_open(errand, handle))
            continue;
        unsigned flags = errand->subject.given->flags;
        bool renames = flags & (GUARD_MOVES | GUARD_UNLINKS);
        pthread_mutex_lock(&handle->lock);
        if ((flags & GUARD_CHANGES) && !errand->refused)
            note_change(handle, flags, CHANGE_ENDS);
        if (renames && sequel->succeeded)
            follow_name(handle, errand, &sequel->errands[!i]);
        else if (errand->preceded)
            ledger_retract_rename(&handle->file.ledger, errand->other->directory,
                                  errand->other->path);
        pthread_mutex_unlock(&handle->lock);
        if (renames)
            return;
    }
}

/* Under rename = defer, names change in order: what cannot be deferred waits. */
static bool comes_after(const struct closed *closed, const struct subject *subject)
{
    return closed->renames.orders && subject->absolute &&
           subject->given->flags & (GUARD_MOVES | GUARD_UNLINKS) &&
           subject_is_beside(subject, &closed->file);
}

static bool means_closed(const struct closed *closed, const void *key)
{
    const struct subject *subject = key;
    if (!closed->guarded)
        return false;
    if (subject->given->flags & GUARD_NAME)
        return closed->renames.defers && subject_surrounds(subject, &closed->file);
    return subject_is_closed(subject, &closed->file) || subject_surrounds(subject, &closed->file) ||
           comes_after(closed, subject);
}

/* A failure stays until the program drops the file. */
static void meet_closed(struct closed *closed, void *context)
{
    struct errand *errand = context;
    const struct subject *subject = &errand->subject;
    if (!closed_has_directory(closed))
        return;
    errand->met_closed = true;
    if (await_closed(closed, subject->given->flags & (GUARD_MOVES | GUARD_UNLINKS)) == 0)
        return;
    unsigned flags = subject_is_closed(subject, &closed->file) ? subject->given->flags : 0;
    if (flags & GUARD_CONTENT) {
        errand->refused = true;
    } else if (flags & GUARD_DROPS) {
        errand->drops_failed = true;
        closed->guarded = false;
    } else {
        errand->after_failed |= comes_after(closed, subject);
    }
}

/* A thread that is cancelled in a wait would keep its locks. */
struct intrusion {
    struct caller before;
    int cancel_state, saved_errno;
};

static struct intrusion enter(const struct posix_call *call)
{
    struct intrusion intrusion = {.before = *bridge->caller(), .saved_errno = errno};
    *bridge->caller() = (struct caller){.inside = 1, .in_guard = true, .name = call->name};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &intrusion.cancel_state);
    return intrusion;
}

static void leave(struct intrusion intrusion)
{
    pthread_setcancelstate(intrusion.cancel_state, NULL);
    *bridge->caller() = intrusion.before;
    errno = intrusion.saved_errno;
}

/* `absolute` has room for each of the call's paths. */
static word guard(struct posix_call *call, char (*absolute)[PATH_MAX])
{
    struct errand errands[COUNT_OF(call->file)] = {0};
    bool refused = false;
    struct intrusion intrusion = enter(call);
    for (size_t i = 0; i < COUNT_OF(errands) && !refused; i++) {
        struct posix_file *given = &call->file[i];
        struct errand *errand = &errands[i];
        errand->subject.given = given;
        errand->other = &call->file[!i];
        if (given->path
                ? subject_of_path(&errand->subject, given, absolute[i])
                : (given->flags & GUARD_SPAWNS) ||
                      (given->directory >= 0 && subject_of_descriptor(&errand->subject, given))) {
            if (!(given->flags & (GUARD_SPAWNS | GUARD_NAME)))
                registry_visit(await_open, errand);
            closed_each(means_closed, &errand->subject, meet_closed, errand);
        }
        given->unrelated = !errand->met_open && !errand->met_closed;
        refused = errand->refused;
    }
    refused |= (errands[0].after_failed || errands[1].after_failed) && !errands[0].drops_failed &&
               !errands[1].drops_failed;
    const struct posix_file *victim = &call->file[call->file[1].path != NULL];
    struct orphan_to_be orphan;
    bool orphans = !refused && orphan_foresee(&orphan, victim);
    leave(intrusion);
    word result = refused ? call->failure : posix_make(call);
    if (refused)
        errno = EIO;
    if (errands[0].met_open || errands[1].met_open) {
        intrusion = enter(call);
        registry_visit(follow_open, &(struct sequel){errands, !refused && (int)result == 0});
        leave(intrusion);
    }
    if (orphans) {
        intrusion = enter(call);
        orphan_settle(&orphan, victim, (int)result == 0);
        leave(intrusion);
    }
    return result;
}

/* Apart, since a handler's write to stderr must fit on a small signal stack. */
__attribute__((noinline)) static word guard_paths(struct posix_call *call)
{
    char absolute[COUNT_OF(call->file)][PATH_MAX];
    return guard(call, absolute);
}

/* Returns an errno value, 0 if the call is queued, or -1 if it is still to be made. */
static int meet_plans(const struct posix_call *call)
{
    const struct posix_file *first = &call->file[0], *second = &call->file[1];
    struct intrusion intrusion = enter(call);
    enum deferral deferral = DEFERRAL_WAITS;
    if (call->may_defer)
        deferral = first->flags & GUARD_MOVES ? guard_plan_defer(first, second)
                                              : guard_plan_defer(NULL, first);
    int code = deferral == DEFERRAL_QUEUED ? 0 : ENOENT;
    if (deferral == DEFERRAL_WAITS)
        code = guard_plan_await(first) && guard_plan_await(second) ? -1 : EIO;
    leave(intrusion);
    return code;
}

word guard_call(struct posix_call *call)
{
    if (!call->file[0].path && !call->file[1].path)
        return guard(call, NULL);
    int code = closed_any_orders() ? meet_plans(call) : -1;
    if (code > 0)
        errno = code;
    return code < 0 ? guard_paths(call) : code > 0 ? call->failure : 0;
}

static void meet_neighbour(struct closed *closed, void *errand)
{
    if (comes_after(closed, &((struct errand *)errand)->subject))
        meet_closed(closed, errand);
}

enum deferral guard_deletion(const char *path, bool *refused)
{
    char absolute[PATH_MAX];
    struct posix_file given = {AT_FDCWD, path, GUARD_DROPS | GUARD_UNLINKS, false};
    struct errand errand = {0};
    enum deferral deferral = guard_plan_defer(NULL, &given);
    if (deferral == DEFERRAL_WAITS && closed_any_orders() &&
        subject_of_path(&errand.subject, &given, absolute))
        closed_each(means_closed, &errand.subject, meet_neighbour, &errand);
    *refused = errand.after_failed && !errand.drops_failed;
    return deferral;
}

/* A plan may last until its ledger has gone. */
static void lift(struct closed *closed, void *context)
{
    (void)context;
    closed->guarded &= closed->renames.defers;
}

void guard_lift(const struct pfs_file *file)
{
    closed_each(closed_is_file, file, lift, NULL);
}

void guard_lift_name(const char *absolute_path)
{
    struct posix_file given = {.directory = AT_FDCWD, .path = absolute_path};
    closed_each(means_closed, &(struct subject){.given = &given, .absolute = absolute_path}, lift,
                NULL);
}
