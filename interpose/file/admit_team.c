#include "interpose/file/admit_team.h"

#include "common/base/sys.h"
#include "common/ledger/locks.h"
#include "interpose/file/daemons.h"

static void lock_own_page(struct handle *handle)
{
    struct ledger ledger;
    struct error ignored;
    if (ledger_open_file(&handle->file.ledger, &ledger, &ignored) == 0 &&
        lock_node(ledger.fd, handle->team.node))
        handle->staging.link.ledger_lock = ledger.fd;
    else
        ledger_close(&ledger);
}

/* What goes wrong here shows in the ledger, with the name of the node. */
static void recover_own_logs(struct handle *handle)
{
    struct error ignored;
    (void)daemons_fence(&handle->waiting, &handle->unseen_spool, WHOLE_FILE, NULL, &ignored);
    team_barrier(&handle->team);
}

void admit_team(struct handle *handle, bool staging, struct admission *admission)
{
    struct team *team = &handle->team;
    struct link *link = &handle->staging.link;
    struct applicant applicant = {.file = &handle->file,
                                  .team = team,
                                  .amode = handle->amode,
                                  .staging = staging,
                                  .by_inode = link->client.flags & FLAG_BY_INODE};
    if (staging && team->nodes > 1)
        applicant.by_inode = !team_any(team, !applicant.by_inode);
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
    handle->mark.set = admission->marked;
    handle->mark.aborted = admission->aborted;
    if (*admission->name)
        text_copy(handle->file.ledger.name, sizeof handle->file.ledger.name, admission->name);
    if (admission->locks && team->rank != 0 && team->node_rank == 0)
        lock_own_page(handle);
}

void admit_team_to_joined(struct handle *handle)
{
    struct pfs_file *file = &handle->file;
    struct ledger_target target = pfs_file_as_target(file);
    struct ledger_found found = {0};
    if (handle->team.rank == 0) {
        ledger_find(&target, &found);
        ledger_found_close(&found);
    }
    team_broadcast(&handle->team, &found, sizeof found);
    /* What follows an early close looks for the ledger in the file's own directory. */
    if (found.open_id != file->open_id || found.elsewhere) {
        handle->settings.close = CLOSE_WAIT;
        return;
    }
    text_copy(file->ledger.name, sizeof file->ledger.name, found.location.name);
    if (handle->team.rank == 0)
        lock_own_page(handle);
}
