#include "daemon/cli/named_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/list.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool is_directory(const char *name)
{
    struct stat about;
    return stat(name, &about) == 0 && S_ISDIR(about.st_mode);
}

struct listing {
    char directory[PATH_MAX];
    int (*visit)(const struct named_file *, void *);
    void *context;
    int status;
};

static void visit_listed(void *context, const struct ledger_location *location, const char *name)
{
    struct listing *listing = context;
    struct named_file file = {.location = *location};
    text_format(file.path, sizeof file.path, "%s/%s",
                listing->directory[1] ? listing->directory : "", name);
    listing->status = exit_worst(listing->status, listing->visit(&file, listing->context));
}

static int each_in_directory(const char *name, int (*visit)(const struct named_file *, void *),
                             void *context)
{
    struct listing listing = {.visit = visit, .context = context, .status = EXIT_DONE};
    if (realpath(name, listing.directory) && ledger_list(name, visit_listed, &listing) == 0)
        return listing.status;
    say(SAY_ERROR, "cannot list %s: %s", name, strerror(errno));
    return EXIT_USAGE;
}

int named_file_each(const char *name, int (*visit)(const struct named_file *, void *),
                    void *context)
{
    if (is_directory(name))
        return each_in_directory(name, visit, context);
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

static void look(const struct named_file *file, struct ledger_view *view)
{
    struct ledger ledger;
    struct stat about;
    if (ledger_open(&file->location, &ledger, &view->error) < 0)
        return;
    view->has_header = true;
    view->header = ledger.header;
    view->replaced = stat(file->path, &about) == 0 && about.st_ino != ledger.header.inode;
    view->pages = grow(NULL, ledger.header.nodes, sizeof *view->pages);
    if (ledger_each_page(&ledger, keep_page, view, &view->error) == 0)
        view->error.code = 0;
    ledger_close(&ledger);
}

struct finding named_file_examine(const struct named_file *file)
{
    struct finding finding = {.path = file->path};
    look(file, &finding.view);
    finding.verdict = verdict_of(&finding.view);
    finding.exit_status = verdict_exit_status(finding.verdict.state);
    return finding;
}

void finding_free(struct finding *finding)
{
    free(finding->view.pages);
}
