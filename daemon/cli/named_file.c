#include "daemon/cli/named_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/defer.h"
#include "common/ledger/list.h"
#include "common/ledger/locks.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LOOKS = 10 };

bool is_directory(const char *name)
{
    struct stat about;
    return stat(name, &about) == 0 && S_ISDIR(about.st_mode);
}

static bool find_by_marker(const struct named_file *file, struct ledger_found *found)
{
    int directory = file->location.directory;
    struct plan plan;
    struct error ignored;
    if (plan_find(directory, strrchr(file->path, '/') + 1, &plan, &ignored) <= 0)
        return false;
    bool alive = defer_is_alive(&plan, directory, &ignored) != 0;
    *found = (struct ledger_found){TIE_OWN, plan_ledger(&plan, directory), plan.operations->open_id,
                                   false};
    plan_free(&plan);
    return alive;
}

struct ledger_target named_file_find(const struct named_file *file, struct ledger_found *found)
{
    bool marked = find_by_marker(file, found);
    struct ledger_target target = ledger_target_at(file->location.directory, file->path);
    if (!marked)
        ledger_find(&target, found);
    if (found->tie == TIE_OTHER)
        found->tie = TIE_NONE;
    return target;
}

struct listing {
    int (*visit)(const struct named_file *, void *);
    void *context;
    int status;
};

/* A file that was deleted with nothing owed to it leaves nothing to ask about. */
static bool is_forgotten(const struct named_file *file)
{
    if (access(file->path, F_OK) == 0 || errno != ENOENT)
        return false;
    struct finding finding = named_file_examine(file);
    finding_free(&finding);
    return finding.verdict.state == VERDICT_ABORTED;
}

static void fail_to_list(void *context, const char *path)
{
    struct listing *listing = context;
    say(SAY_ERROR, "cannot list %s: %s", path, strerror(errno));
    listing->status = exit_worst(listing->status, EXIT_USAGE);
}

static void visit_listed(void *context, const char *path)
{
    struct listing *listing = context;
    struct named_file file;
    struct error error;
    if (ledger_locate(path, &file.location, file.path, &error) < 0) {
        errno = error.code;
        if (errno != ENOENT)
            fail_to_list(listing, path);
    } else if (!is_forgotten(&file)) {
        listing->status = exit_worst(listing->status, listing->visit(&file, listing->context));
    }
    sys_close(&file.location.directory);
}

int named_file_each(const char *name, int (*visit)(const struct named_file *, void *),
                    void *context)
{
    if (is_directory(name)) {
        struct listing listing = {visit, context, EXIT_DONE};
        ledger_list(name, &(struct ledger_lister){visit_listed, fail_to_list, &listing});
        return listing.status;
    }
    struct named_file file;
    struct error error;
    struct stat about;
    if (ledger_locate(name, &file.location, file.path, &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_USAGE;
    }
    int status = EXIT_USAGE;
    /* The ledger comes first: a look for it renews what the mount caches of the directory. */
    struct ledger_found planned;
    if (ledger_exists(&file.location) > 0 || find_by_marker(&file, &planned) ||
        stat(file.path, &about) == 0)
        status = visit(&file, context);
    else
        say(SAY_ERROR, "%s: %s", name, strerror(errno));
    sys_close(&file.location.directory);
    return status;
}

static bool keep_page(void *context, uint32_t node, const struct ledger_page *page)
{
    struct ledger_view *view = context;
    view->pages[node] = *page;
    view->page_count = node + 1;
    return false;
}

/* The locks come first, since a node writes its last page before it gives up its lock. */
static void read_nodes(struct ledger *ledger, struct ledger_view *view)
{
    enum life all = view->is_copy ? LIFE_UNKNOWN : lock_probe_all(ledger->fd, &ledger->header);
    view->pages = grow(NULL, ledger->header.nodes, sizeof *view->pages);
    view->dead = grow(NULL, ledger->header.nodes, sizeof *view->dead);
    if (ledger_each_page(ledger, keep_page, view, &view->error) == 0)
        view->error.code = 0;
    for (uint32_t i = 0; i < view->page_count; i++) {
        struct ledger_page *page = &view->pages[i];
        view->dead[i] = node_is_at_work(page) &&
                        lock_probe(ledger->fd, &ledger->header, all, i, page) == LIFE_ABSENT &&
                        ledger_read_page(ledger, i, page, &view->error) == 0 &&
                        node_is_at_work(page);
    }
}

static void read_plan(const struct ledger *ledger, int directory, struct ledger_view *view)
{
    struct plan plan;
    struct error error;
    int found = view->is_copy ? 0 : plan_open(ledger, directory, &plan, &error);
    if (found < 0)
        view->error = error;
    if (found <= 0)
        return;
    if (plan.fault.code)
        view->error = plan.fault;
    view->operation_count = plan.count;
    view->operations = plan.operations;
    plan.operations = NULL;
    plan_free(&plan);
}

/* Returns false if the ledger went, or was replaced, during the look. */
static bool look(const struct ledger_found *found, struct ledger_view *view)
{
    struct ledger ledger;
    *view = (struct ledger_view){.error.code = ENOENT,
                                 .replaced = found->tie == TIE_UNSURE,
                                 .is_copy = found->tie == TIE_COPY};
    if (found->tie == TIE_NONE)
        return true;
    if (ledger_open(&found->location, &ledger, &view->error) < 0)
        return view->error.code != ENOENT;
    view->has_header = true;
    view->header = ledger.header;
    read_nodes(&ledger, view);
    read_plan(&ledger, found->location.directory, view);
    ledger_refresh(&found->location);
    bool stays =
        ledger.header.open_id == found->open_id &&
        ledger_name_leads_to(found->location.directory, found->location.name, ledger.file.id);
    ledger_close(&ledger);
    return stays;
}

struct finding named_file_examine(const struct named_file *file)
{
    struct finding finding = {.path = file->path};
    bool settled = false;
    for (int tries = 0; !settled && tries < MOST_LOOKS; tries++) {
        struct ledger_found found;
        finding_free(&finding);
        struct ledger_target target = named_file_find(file, &found);
        struct ledger_view *view = &finding.view;
        settled = look(&found, view);
        view->by_marker = target.id.inode != view->header.inode &&
                          plan_fate_of(view->operations, view->operation_count,
                                       ledger_target_name(&target)) != NAME_UNTOUCHED;
        ledger_found_close(&found);
    }
    finding.verdict = verdict_of(&finding.view);
    finding.exit_status = verdict_exit_status(finding.verdict.state);
    return finding;
}

void finding_free(struct finding *finding)
{
    free(finding->view.pages);
    free(finding->view.dead);
    free(finding->view.operations);
}
