#include "daemon/cli/named_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"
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

struct ledger_target named_file_find(const struct named_file *file, struct ledger_found *found)
{
    struct ledger_target target = ledger_target_at(file->location.directory, file->path);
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
    if (ledger_exists(&file.location) > 0 || stat(file.path, &about) == 0)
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
        (void)named_file_find(file, &found);
        settled = look(&found, &finding.view);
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
}
