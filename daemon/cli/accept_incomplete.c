#include "daemon/cli/accept_incomplete.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/ledger/defer.h"
#include "common/ledger/locks.h"
#include "common/ledger/names.h"
#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"

#include <errno.h>
#include <stdlib.h>

enum { POLL_MS = 100 };

/* Returns 0 if no node is at work, or fails with EBUSY, naming one that is. */
static int listen_for_nodes(struct ledger *ledger, struct ledger_page *before,
                            struct ledger_page *after, int64_t timeout_ms, struct error *error)
{
    uint32_t nodes = ledger->header.nodes;
    if (ledger_read_all_pages(ledger, before, error) < 0)
        return -1;
    bool unfinished = false;
    int64_t pending = 0;
    for (uint32_t i = 0; i < nodes; i++) {
        unfinished |= node_is_at_work(&before[i]);
        pending = add_numbers(pending, clamp_number(before[i].pending_bytes));
    }
    if (unfinished && ledger_ring(ledger, sys_random_id(), error) < 0)
        return -1;
    struct progress_meter progress;
    progress_begin(&progress);
    int result = 0;
    while (unfinished && result == 0 && now_ms() - progress.started_ms < timeout_ms) {
        progress_show(&progress, pending, "an answer from the nodes that owe data");
        sys_sleep_ms(POLL_MS);
        result = ledger_read_all_pages(ledger, after, error);
        for (uint32_t i = 0; result == 0 && i < nodes; i++)
            if (node_is_at_work(&before[i]) && after[i].beat != before[i].beat)
                result = error_set(error, EBUSY, "%s is still at work on it; run: spillway wait",
                                   *after[i].host ? after[i].host : "a node");
    }
    progress_end(&progress);
    return result;
}

static int check_abandoned(const struct ledger_found *found, int64_t timeout_ms,
                           struct error *error)
{
    struct ledger ledger;
    if (found->tie == TIE_NONE || found->tie == TIE_COPY)
        return 0;
    if (ledger_open(&found->location, &ledger, error) < 0)
        return error->code == ENOENT || error->code == ENODATA || error->code == EBADMSG ? 0 : -1;
    struct ledger_page *pages = grow(NULL, ledger.header.nodes, 2 * sizeof *pages);
    int result = listen_for_nodes(&ledger, pages, pages + ledger.header.nodes, timeout_ms, error);
    free(pages);
    ledger_close(&ledger);
    return result;
}

/* A daemon that is only restarting writes its page at once. */
static int64_t patience_for(const struct ledger_view *view, int64_t timeout_ms)
{
    for (uint32_t i = 0; i < view->page_count; i++)
        if (node_is_at_work(&view->pages[i]) && !view_says_dead(view, i))
            return timeout_ms;
    return MIN(timeout_ms, LOCK_ABSENCE_MS);
}

static int forget(const struct ledger_target *target, const struct ledger_found *found,
                  struct error *error)
{
    enum { MOST_TRIES = 3 };
    int result = 0;
    for (int tries = 1;
         found->tie != TIE_NONE && (result = ledger_forget(target, found, error)) < 0 &&
         error->code == EAGAIN && tries < MOST_TRIES;
         tries++)
        sys_sleep_ms(POLL_MS);
    return result;
}

/* The file that the plan waits for is not the one named, and stays incomplete. */
static int drop_plan(const struct named_file *file, const struct ledger_found *found,
                     struct error *error)
{
    int dropped = defer_end(&found->location, found->open_id, PLAN_RUN_OR_DROP, error);
    if (dropped >= 0)
        printf("%s: %s\n", escaped(file->path).text,
               dropped ? escaped(error->text).text : "what was deferred is done");
    return MIN(dropped, 0);
}

int accept_incomplete(const struct named_file *file, int64_t timeout_ms)
{
    struct error error;
    struct ledger_found found;
    struct ledger_target target = named_file_find(file, &found);
    struct finding finding = named_file_examine(file);
    int result = check_abandoned(&found, patience_for(&finding.view, timeout_ms), &error);
    bool by_marker = finding.view.by_marker;
    if (result == 0)
        result = by_marker ? drop_plan(file, &found, &error) : forget(&target, &found, &error);
    ledger_found_close(&found);
    if (result == 0 && by_marker) {
        finding_free(&finding);
        return EXIT_DONE;
    }
    uint64_t accepted = found.open_id;
    (void)named_file_find(file, &found);
    ledger_found_close(&found);
    if (result == 0 && found.tie != TIE_NONE && found.open_id != accepted)
        result = error_set(&error, EBUSY, "another job has opened it meanwhile; try again");
    if (result < 0) {
        say(SAY_ERROR, "%s: not accepted: %s", file->path, error.text);
        finding_free(&finding);
        return error.code == EBUSY ? EXIT_PENDING : EXIT_FAILED;
    }
    printf("%s: accepted as it is, and no longer marked incomplete\n", escaped(file->path).text);
    for (size_t i = 0; i < finding.view.page_count; i++) {
        const struct ledger_page *page = &finding.view.pages[i];
        if (page->state != NODE_DONE && !node_owes_nothing(page))
            printf("  it lacks data of node %zu (%s), which was %s\n", i, escaped(page->host).text,
                   node_state_name(page->state));
    }
    finding_free(&finding);
    return EXIT_DONE;
}
