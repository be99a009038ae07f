#include "daemon/cli/show_finding.h"

#include "common/base/text.h"
#include "daemon/cli/output.h"

#include <inttypes.h>

enum { NODES_SHOWN = 20 };

static void print_node(uint32_t node, const struct ledger_page *page, bool dead, FILE *to)
{
    fprintf(to, "  node %" PRIu32, node);
    if (page->state == NODE_BLANK)
        fputs(" has not reported\n", to);
    else
        fprintf(to, " (%s): %s, %s pending%s%s%s\n", escaped(page->host).text,
                node_state_name(page->state), text_size(clamp_number(page->pending_bytes)).text,
                dead ? ", dead" : "", *page->text ? ": " : "", escaped(page->text).text);
}

void show_finding(const struct finding *finding, FILE *to, const char *prefix)
{
    const struct verdict *verdict = &finding->verdict;
    const struct ledger_view *view = &finding->view;
    fprintf(to, "%s%s: %s", prefix, escaped(finding->path).text,
            verdict->state == VERDICT_FAILED ? "incomplete" : verdict_name(verdict->state));
    if (verdict->state != VERDICT_COMPLETE && *view->header.job)
        fprintf(to, " (job %s)", escaped(view->header.job).text);
    fprintf(to, "%s%s\n", *verdict->why ? ": " : "", escaped(verdict->why).text);
    if (verdict->state == VERDICT_COMPLETE)
        return;
    for (uint32_t i = 0; i < view->operation_count; i++)
        fprintf(to, "  deferred until %s is complete: %s\n", escaped(view->header.name).text,
                escaped(operation_describe(&view->operations[i]).text).text);
    /* Nodes in trouble come first, so that a long list does not hide them. */
    size_t unfinished = 0;
    for (int troubled = 1; troubled >= 0; troubled--) {
        for (uint32_t i = 0; i < view->page_count; i++) {
            const struct ledger_page *page = &view->pages[i];
            if (page->state != NODE_DONE && (*page->text || view_says_dead(view, i)) == troubled &&
                unfinished++ < NODES_SHOWN)
                print_node(i, page, view_says_dead(view, i), to);
        }
    }
    if (unfinished > NODES_SHOWN)
        fprintf(to, "  and %zu more; --json lists them all\n", unfinished - NODES_SHOWN);
}

static json_t *text_or_null(const char *bytes)
{
    return *bytes ? json_string(escaped(bytes).text) : json_null();
}

static json_t *describe_node(uint32_t node, const struct ledger_page *page, bool dead)
{
    return json_pack("{sI so ss ss sI sb}", "node", (json_int_t)node, "error",
                     text_or_null(page->text), "host", escaped(page->host).text, "state",
                     node_state_name(page->state), "pending_bytes",
                     (json_int_t)clamp_number(page->pending_bytes), "dead", dead);
}

static json_t *describe_operation(const struct operation *operation)
{
    if (!operation_renames(operation))
        return json_pack("{ss ss}", "call", "unlink", "name", escaped(operation->name).text);
    return json_pack("{ss ss ss}", "call", "rename", "name", escaped(operation->source).text, "to",
                     escaped(operation->name).text);
}

json_t *show_finding_as_json(const struct finding *finding)
{
    const struct verdict *verdict = &finding->verdict;
    const struct ledger_view *view = &finding->view;
    char open_id[17] = "";
    if (view->has_header)
        text_format(open_id, sizeof open_id, "%016" PRIx64, view->header.open_id);
    json_t *nodes = json_array();
    for (uint32_t i = 0; i < view->page_count; i++)
        json_array_append_new(nodes, describe_node(i, &view->pages[i], view_says_dead(view, i)));
    json_t *deferred = json_array();
    for (uint32_t i = 0; i < view->operation_count; i++)
        json_array_append_new(deferred, describe_operation(&view->operations[i]));
    return json_pack("{ss ss sI ss so so so so}", "path", escaped(finding->path).text, "state",
                     verdict_name(verdict->state), "pending_bytes",
                     (json_int_t)verdict->pending_bytes, "job", escaped(view->header.job).text,
                     "open_id", text_or_null(open_id), "error", text_or_null(verdict->why), "nodes",
                     nodes, "deferred", deferred);
}
