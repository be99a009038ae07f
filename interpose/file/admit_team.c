#include "interpose/file/admit_team.h"

#include "common/base/sys.h"
#include "common/ledger/locks.h"
#include "interpose/file/daemons.h"

#include <fcntl.h>
#include <unistd.h>

static void lock_own_page(struct handle *handle)
{
    struct ledger ledger;
    struct error ignored;
    if (ledger_open_file(&handle->file.ledger, &ledger, &ignored) == 0 &&
        lock_node(ledger.fd, handle->team.node))
        handle->staging.link.ledger_lock = ledger.fd;
    else
        ledger_close(&ledger);
    sys_lift(&handle->staging.link.ledger_lock);
}

/* What goes wrong here shows in the ledger, with the name of the node. */
static void recover_own_logs(struct handle *handle)
{
    struct error ignored;
    daemons_recover();
    (void)daemons_fence(&handle->waiting, &handle->unseen_spool, WHOLE_FILE, NULL, &ignored);
    team_barrier(&handle->team);
}

/* A rank that has not opened the file has no guard there, and could tell that a call was deferred.
 */
static bool may_defer(const struct handle *handle)
{
    int ranks = 0;
    return handle->renames.orders && handle->settings.close != CLOSE_WAIT &&
           handle->staging.link.client.flags & FLAG_PLANS && mpi_has_world() &&
           PMPI_Comm_size(MPI_COMM_WORLD, &ranks) == MPI_SUCCESS && ranks == handle->team.size;
}

static void agree_on_means(struct handle *handle, struct applicant *applicant)
{
    enum { BY_INODE, DEFERS, LOCKS };
    int64_t means[] = {[BY_INODE] = (handle->staging.link.client.flags & FLAG_BY_INODE) != 0,
                       [DEFERS] = may_defer(handle),
                       [LOCKS] = handle->renames.orders && filesystem_locks_cross(handle->file.fd)};
    if (handle->team.nodes > 1)
        team_reduce(&handle->team, means, COUNT_OF(means), MPI_MIN);
    applicant->by_inode = means[BY_INODE];
    handle->renames.defers = applicant->defers = means[BY_INODE] && means[DEFERS];
    handle->renames.locks = means[LOCKS];
}

void admit_team(struct handle *handle, bool staging, struct admission *admission)
{
    struct team *team = &handle->team;
    struct link *link = &handle->staging.link;
    struct applicant applicant = {
        .file = &handle->file, .team = team, .amode = handle->amode, .staging = staging};
    handle->renames = (struct rename_order){.orders = handle->settings.rename == RENAME_DEFER};
    if (staging)
        agree_on_means(handle, &applicant);
    for (;; applicant.recovered = true) {
        *admission = (struct admission){.verdict = ADMIT_ALONE};
        waiting_begin(&handle->waiting, "open", false);
        if (team->rank == 0 && handle->file.ledger.directory >= 0)
            link->ledger_lock = admit(&applicant, admission);
        team_broadcast(team, admission, sizeof *admission);
        waiting_end(&handle->waiting);
        if (admission->verdict != ADMIT_RECOVER)
            break;
        recover_own_logs(handle);
    }
    sys_lift(&link->ledger_lock);
    handle->mark.set = admission->marked;
    handle->mark.aborted = admission->aborted;
    if (*admission->name)
        text_copy(handle->file.ledger.name, sizeof handle->file.ledger.name, admission->name);
    if (admission->locks && team->rank != 0 && team->node_rank == 0)
        lock_own_page(handle);
}

/* The file has moved since the other open. What follows an early close would look for it beside its
 * ledger. */
static void move_to(struct handle *handle, const char *directory)
{
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    handle->settings.close = CLOSE_WAIT;
    if (fd >= 0)
        (void)dup3(fd, handle->file.ledger.directory, O_CLOEXEC);
    sys_close(&fd);
}

void admit_team_to_joined(struct handle *handle)
{
    struct pfs_file *file = &handle->file;
    struct ledger_target target = pfs_file_as_target(file);
    struct {
        struct ledger_found found;
        char elsewhere[PATH_MAX];
    } shared = {0};
    handle->renames.orders = handle->settings.rename == RENAME_DEFER;
    if (handle->team.rank == 0) {
        ledger_find(&target, &shared.found);
        if (shared.found.elsewhere)
            (void)sys_path_of(shared.found.location.directory, shared.elsewhere);
        ledger_found_close(&shared.found);
    }
    team_broadcast(&handle->team, &shared, sizeof shared);
    if (shared.found.open_id != file->open_id) {
        handle->settings.close = CLOSE_WAIT;
        return;
    }
    if (shared.found.elsewhere)
        move_to(handle, shared.elsewhere);
    text_copy(file->ledger.name, sizeof file->ledger.name, shared.found.location.name);
    if (handle->team.rank == 0)
        lock_own_page(handle);
}
