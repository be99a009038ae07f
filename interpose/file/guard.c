/* A guard waits until nothing of the call's files is pending, makes the call, and notes what it may
 * have changed. It runs in any thread, so it calls no MPI, and it needs no other rank.
 *
 * An open file is fenced through its handle. One that is closed early is waited for on its ledger.
 * The open ones come first, so a file that another thread is closing is met in one list at least.
 *
 * If the drain has failed, a call that would show the file's bytes or give them a new name fails
 * with EIO, so a broken checkpoint never replaces a good one. */
#include "interpose/file/guard.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "common/ledger/follow.h"
#include "interpose/file/await_ledger.h"
#include "interpose/file/closed.h"
#include "interpose/file/daemons.h"
#include "interpose/file/drain_wait.h"
#include "interpose/file/fence.h"
#include "interpose/file/guard_match.h"
#include "interpose/file/refresh.h"
#include "interpose/file/registry.h"

#include <errno.h>
#include <fcntl.h>

enum { REMOVAL_PATIENCE_MS = 2000 };

struct errand {
    struct subject subject;
    const struct posix_file *other; /* of the same call */
    bool met_open, met_closed, refused;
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
        ((flags & GUARD_CUTS) && drain_wait_ledger(handle, error) < 0))
        return -1;
    uint64_t calls = handle->nodes.calls;
    if (calls != handle->posix_refreshed && refresh_before_read(handle, WHOLE_FILE, error) < 0)
        return -1;
    handle->posix_refreshed = calls;
    return 0;
}

static void note_change(struct handle *handle, unsigned flags)
{
    direct_note_change(&handle->direct, handle_board(handle));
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
        note_change(handle, flags);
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
            note_change(handle, flags);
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

static bool means_closed(const struct closed *closed, const void *subject)
{
    return closed->guarded &&
           (subject_is_closed(subject, &closed->file) || subject_surrounds(subject, &closed->file));
}

/* The last daemon removes the ledger just after it is done, and a listing must not show it. */
static void await_removal(const struct pfs_file *file)
{
    struct error ignored;
    for (int64_t end = now_ms() + REMOVAL_PATIENCE_MS;
         ledger_exists(&file->ledger) == 1 && now_ms() < end;)
        sys_sleep_ms(1);
    (void)ledger_drop_claim(&file->ledger, file->open_id, &ignored);
}

/* A child often closes all descriptors, and the number may then be another file's. */
static bool has_directory(struct closed *closed)
{
    struct stat status;
    if (fstat(closed->file.ledger.directory, &status) == 0
            ? status.st_ino == closed->directory_inode
            : errno != EBADF)
        return true;
    closed->file.ledger.directory = -1;
    return closed->guarded = false;
}

/* A failure stays until the program drops the file. */
static void await_closed(struct closed *closed, void *context)
{
    struct errand *errand = context;
    const struct pfs_file *file = &closed->file;
    struct ledger_wait wait = {.location = &file->ledger,
                               .goal = GOAL_SETTLED,
                               .open_id = file->open_id,
                               .timeout_ms = file->timeout_ms};
    struct error error;
    if (!has_directory(closed))
        return;
    int64_t began_ns = now_ns();
    enum ledger_outcome outcome =
        await_ledger(&wait, NULL, file->path, bridge->caller()->name, &error);
    if (outcome == LEDGER_ALL_DONE && !(wait.header.flags & LEDGER_MARKED))
        await_removal(file);
    else if (outcome == LEDGER_GONE)
        (void)ledger_drop_claim(&file->ledger, file->open_id, &(struct error){0});
    if (wait.rings > 0)
        report_posix_wait(now_ns() - began_ns);
    if (wait.rings > 0 && errand->subject.given->flags & (GUARD_MOVES | GUARD_UNLINKS))
        report_rename_wait(now_ns() - began_ns);
    errand->met_closed = true;
    if (!error.code) {
        closed_release(closed);
        closed->guarded = closed->inherited && outcome == LEDGER_REACHED;
        return;
    }
    say_once(SAY_ERROR, "%s is incomplete: %s", file->path, error.text);
    unsigned flags = subject_is_closed(&errand->subject, file) ? errand->subject.given->flags : 0;
    if (flags & GUARD_CONTENT)
        errand->refused = true;
    else if (flags & GUARD_DROPS)
        closed->guarded = false;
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
            if (!(given->flags & GUARD_SPAWNS))
                registry_visit(await_open, errand);
            closed_each(means_closed, &errand->subject, await_closed, errand);
        }
        given->unrelated = !errand->met_open && !errand->met_closed;
        refused = errand->refused;
    }
    leave(intrusion);
    word result = refused ? call->failure : posix_make(call);
    if (refused)
        errno = EIO;
    if (errands[0].met_open || errands[1].met_open) {
        intrusion = enter(call);
        registry_visit(follow_open, &(struct sequel){errands, !refused && (int)result == 0});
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

word guard_call(struct posix_call *call)
{
    return call->file[0].path || call->file[1].path ? guard_paths(call) : guard(call, NULL);
}

static void lift(struct closed *closed, void *context)
{
    (void)context;
    closed->guarded = false;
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
