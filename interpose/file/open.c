/* The ranks go through these steps, agreeing after each, and fall back to an unstaged handle if one
 * fails:
 *
 *   find the file and a daemon (prospect.c) -> attach -> make the ledger (admit.c) -> activate
 *
 * Attaching comes before the ledger. The daemon then tells which of several racing opens on a node
 * makes it, and removes it if that rank dies. The open itself fails only if the file is incomplete,
 * or if what is pending in it cannot be drained. */
#include "interpose/file/open.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "interpose/file/admit_team.h"
#include "interpose/file/attach.h"
#include "interpose/file/fence.h"
#include "interpose/file/guard.h"
#include "interpose/file/hints.h"
#include "interpose/file/prospect.h"
#include "interpose/file/refresh.h"
#include "interpose/file/registry.h"
#include "interpose/file/size.h"
#include "interpose/types/datatype.h"

#include <errno.h>

struct opening {
    struct handle *handle;
    MPI_Info info;
    struct prospect prospect;
    struct admission admission;
};

/* Gives the handle what it needs for the library to do its writes. */
static bool take_over_writes(struct opening *opening)
{
    struct handle *handle = opening->handle;
    if (handle->team.owns_comm)
        return true;
    if (!team_settle(&handle->team)) {
        error_set(&opening->prospect.obstacle, ENOMEM, "MPI has no communicator to spare");
        return false;
    }
    sys_lift(&handle->file.fd);
    sys_lift(&handle->file.ledger.directory);
    handle->view =
        (struct view){.etype_size = 1, .layout = datatype_layout(MPI_BYTE), .native = true};
#ifdef MPICH_NAME
    /* To ask would make ROMIO create its file for it. Open MPI must be asked if it has one at all.
     */
    handle->view.knows_shared = !(handle->amode & MPI_MODE_APPEND);
#endif
    struct {
        struct domains domains;
        uint64_t open_id;
    } shared = {hints_prepare(handle->mpi, opening->info, &handle->file), sys_random_id()};
    team_broadcast(&handle->team, &shared, sizeof shared);
    handle->domains = shared.domains;
    handle->sieving_refused = hints_refuse_sieving(opening->info);
    handle->file.open_id = shared.open_id;
    return true;
}

static void seek_admission(struct opening *opening, bool staging)
{
    struct admission *admission = &opening->admission;
    admit_team(opening->handle, staging, admission);
    if (staging && admission->verdict == ADMIT_ALONE)
        opening->prospect.obstacle = admission->error;
}

/* Leaves the verdict ADMIT_STAGED only if the handle is attached, and its ledger exists. */
static void try_to_stage(struct opening *opening)
{
    struct handle *handle = opening->handle;
    struct prospect *prospect = &opening->prospect;
    struct admission *admission = &opening->admission;
    int joined = attach(handle, prospect->node_id, &prospect->obstacle);
    admission->verdict = ADMIT_STAGED;
    if (joined > 0) {
        admit_team_to_joined(handle);
        return;
    }
    seek_admission(opening, joined == 0);
    if (admission->verdict == ADMIT_STAGED && attach_activate(handle, &prospect->obstacle) == 0)
        return;
    attach_undo(handle);
    if (admission->verdict == ADMIT_STAGED) {
        struct error ignored;
        admission->verdict = ADMIT_ALONE;
        if (handle->team.rank == 0 && !admission->marked && !admission->aborted)
            (void)ledger_remove(&handle->file.ledger, handle->file.open_id, &ignored);
    }
}

static int stop_staging(struct handle *handle, struct error *error)
{
    struct board *board = handle_board(handle);
    board->stopped = MAX(board->stopped, (uint32_t)STOP_SHARED);
    return fence_range(handle, WHOLE_FILE, error);
}

struct newcomer {
    const struct handle *handle;
    struct error *error;
};

static int stop_if_outreached(struct handle *other, void *context)
{
    const struct newcomer *newcomer = context;
    return registry_reaches_further(newcomer->handle, other) ? stop_staging(other, newcomer->error)
                                                             : 0;
}

static int become_staged(struct opening *opening, struct error *failure)
{
    struct handle *handle = opening->handle;
    int result = handle_move(handle, HANDLE_STAGED, failure);
    if (handle->team.nodes > 1 && handle->settings.independent == INDEPENDENT_AUTO)
        leasing_start(&handle->leasing, &handle->team, &handle->staging.link,
                      handle->file.filesystem);
    if (!opening->prospect.outreached)
        return result;
    if (result == 0)
        (void)stop_staging(handle, failure);
    return team_agree(&handle->team, failure);
}

static int become_unstaged(struct opening *opening, struct error *failure)
{
    struct handle *handle = opening->handle;
    const struct prospect *prospect = &opening->prospect;
    const struct admission *admission = &opening->admission;
    bool sequential = handle->amode & MPI_MODE_SEQUENTIAL;
    bool shared = admission->verdict == ADMIT_SHARED;
    if (admission->verdict == ADMIT_REFUSED) {
        *failure = admission->error;
        return -1;
    }
    if (prospect->wanted)
        handle->reason = shared ? REASON_shared : REASON_unusable;
    else
        handle->reason = sequential ? REASON_shared_pointer : REASON_disabled;
    if (prospect->wanted && handle->team.rank == 0 && shared)
        say(SAY_INFO, "%s is written directly, since another open of it is live",
            handle->file.path);
    else if (prospect->wanted && handle->team.rank == 0)
        say_once(SAY_WARN, "writing directly, with nothing staged: %s", prospect->obstacle.text);

    if (!prospect->can_write || sequential ||
        !(shared || admission->marked || admission->aborted) || !take_over_writes(opening))
        return handle_move(handle, HANDLE_WATCHED, failure);
    handle->file.open_id = admission->open_id;
    /* The live open may sieve, so the first write bans that. */
    handle->direct.locks.needed =
        shared && sieve_locks_open(&handle->direct.locks, &handle->file, -1);
    return handle_move(handle, HANDLE_DIRECT, failure);
}

/* MPI placed its pointers by a size that did not count what was pending. */
static void place_at_end(struct handle *handle)
{
    MPI_Offset ends[2] = {0, 0}, pending = 0;
    if (handle->team.rank == 0) {
        (void)size_with_pending(handle, &pending);
        (void)REAL(File_get_size, (word)handle->mpi, (word)&ends[0]);
        (void)REAL(File_get_position, (word)handle->mpi, (word)&ends[1]);
        ends[0] = MAX(ends[0], pending);
    }
    team_broadcast(&handle->team, ends, sizeof ends);
    handle->view.pointer = ends[0];
    if (handle->amode & MPI_MODE_SEQUENTIAL)
        return;
    (void)REAL(File_seek, (word)handle->mpi, ends[0], MPI_SEEK_SET);
    if (ends[0] != ends[1])
        (void)REAL(File_seek_shared, (word)handle->mpi, ends[0], MPI_SEEK_SET);
}

int open_handle(struct handle *handle, const char *name, MPI_Info info, struct error *failure)
{
    struct opening opening = {.handle = handle, .info = info};
    if (prospect_examine(handle, name, info, &opening.prospect, failure) < 0)
        return -1;
    if (handle->multi_node) {
        (void)registry_each(handle, stop_if_outreached, &(struct newcomer){handle, failure});
        if (team_agree(&handle->team, failure) < 0)
            return -1;
    }
    if (opening.prospect.wanted && !opening.prospect.obstacle.code && take_over_writes(&opening)) {
        try_to_stage(&opening);
    } else {
        staging_close(&handle->staging);
        handle->file.open_id = sys_random_id();
        seek_admission(&opening, false);
    }
    if ((opening.admission.verdict == ADMIT_STAGED ? become_staged(&opening, failure)
                                                   : become_unstaged(&opening, failure)) < 0)
        return -1;

    guard_lift(&handle->file);
    if (opening.admission.marked || (opening.admission.open_id && handle->state != HANDLE_STAGED))
        orphan_expect(handle->file.inode);
    refresh_after_open(handle, opening.admission.waited);
    if (handle->amode & MPI_MODE_APPEND)
        place_at_end(handle);
    if (handle->state != HANDLE_WATCHED)
        return 0;
    if (handle->team.rank == 0 && opening.admission.open_id && handle->amode & MPI_MODE_RDONLY)
        orphan_watch_begin(&handle->orphan, &handle->file, opening.admission.open_id);
    handle_release(handle);
    return 0;
}
