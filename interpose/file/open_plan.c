/* The first rank looks for a marker, and waits. If a node of that plan is not known to be alive,
 * all ranks first look in their own spools, as for a ledger.
 *
 * If the drain has failed, the name does not have what the program was told it has. An open that
 * creates the file drops the plan. Any other is refused, unless the plan would only have taken the
 * name away. */
#include "interpose/file/open_plan.h"

#include "common/base/path.h"
#include "common/base/sys.h"
#include "interpose/file/await_plan.h"
#include "interpose/file/closed.h"
#include "interpose/file/daemons.h"
#include "interpose/file/guard_plan.h"

#include <errno.h>
#include <fcntl.h>

/* What the first rank tells the others. */
struct news {
    enum plan_outcome outcome;
    bool met, refreshes;
    uint64_t inode;
};

struct search {
    struct plan_wait wait;
    struct news news;
    struct error *error;
};

static bool await_name(int directory, const char *name, void *context)
{
    struct search *search = context;
    enum plan_outcome outcome = await_marker(&search->wait, directory, name, search->error);
    bool met = search->news.met || outcome != PLAN_NONE;
    search->news = (struct news){outcome, met, met || closed_any_orders(), search->wait.inode};
    return guard_plan_refresh_name(directory, name, outcome != PLAN_NONE) &&
           outcome != PLAN_BLOCKED && outcome != PLAN_UNATTENDED;
}

static bool note_device(int directory, const char *name, void *file)
{
    struct file_facts facts;
    (void)name;
    if (ledger_examine(directory, "", 0, &facts) == 0)
        ((struct pfs_file *)file)->device = facts.device;
    return true;
}

/* What goes wrong here shows in the ledger, with the name of the node. */
static void recover_own_logs(const char *name, const struct settings *settings,
                             const struct team *team, uint64_t inode)
{
    struct pfs_file file = {.inode = inode, .timeout_ms = settings->timeout_ms};
    struct link link = {0};
    struct waiting waiting = {.file = &file, .team = team, .link = &link};
    struct error ignored;
    text_copy(file.path, sizeof file.path, name);
    path_walk(AT_FDCWD, name, true, note_device, &file);
    if (place_choose(settings, &link.client.place, &ignored) == 0)
        (void)daemons_add(&link.client.place, settings->timeout_ms, false);
    daemons_recover();
    (void)daemons_fence(&waiting, &(struct place){0}, WHOLE_FILE, NULL, &ignored);
}

static void refuse(const char *name, struct error *error)
{
    struct error cause = *error;
    error_set(error, EIO,
              "%s. Run on the nodes named: spillway recover. To keep the names as they are: "
              "spillway recover --force %s",
              cause.text, name);
}

void open_plan_await(struct handle *handle, const char *name, struct error *failure)
{
    struct team *team = &handle->team;
    struct error error = {0};
    struct search search = {.wait = {.team = team,
                                     .what = "open",
                                     .timeout_ms = handle->settings.timeout_ms,
                                     .proves_death = true,
                                     .yields = true,
                                     .gives_up = handle->amode & MPI_MODE_CREATE},
                            .error = &error};
    for (;; search.wait.yields = false) {
        search.news.outcome = PLAN_NONE;
        waiting_begin(&handle->waiting, "open", false);
        if (team->rank == 0)
            path_walk(AT_FDCWD, name, true, await_name, &search);
        team_broadcast(team, &search.news, sizeof search.news);
        waiting_end(&handle->waiting);
        if (search.news.outcome != PLAN_UNATTENDED)
            break;
        recover_own_logs(name, &handle->settings, team, search.news.inode);
        team_barrier(team);
    }
    if (team->rank != 0)
        guard_plan_refresh(name, search.news.met);
    /* The first rank would spin in MPI's open, on a core that those calls may need. */
    if (search.news.refreshes)
        team_barrier(team);
    if (search.news.outcome != PLAN_BLOCKED)
        return;
    if (team->rank == 0 && (search.wait.fills || search.wait.gives_up)) {
        refuse(name, &error);
        *failure = error;
    } else if (team->rank == 0) {
        say_once(SAY_WARN, "%s: %s. Going on with the file as it is", name, error.text);
    }
    (void)team_agree(team, failure);
}

int open_plan_await_alone(const char *name, const struct settings *settings, struct error *failure)
{
    struct team alone = {.comm = MPI_COMM_NULL};
    struct search search = {.wait = {.team = &alone,
                                     .what = "delete",
                                     .timeout_ms = settings->timeout_ms,
                                     .proves_death = true,
                                     .yields = true},
                            .error = failure};
    path_walk(AT_FDCWD, name, false, await_name, &search);
    if (search.news.outcome == PLAN_UNATTENDED) {
        recover_own_logs(name, settings, &alone, search.news.inode);
        search.wait.yields = false;
        path_walk(AT_FDCWD, name, false, await_name, &search);
    }
    if (search.news.outcome != PLAN_BLOCKED)
        return 0;
    refuse(name, failure);
    return -1;
}
