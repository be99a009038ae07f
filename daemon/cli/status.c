/* `spillway status`. It starts no daemon and writes nothing. */
#include "common/base/sys.h"
#include "daemon/cli/command.h"
#include "daemon/cli/named_file.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/show.h"

#include <unistd.h>

static void begin_screen(const struct invocation *invocation)
{
    if (invocation->watch && !invocation->json && is_terminal(STDOUT_FILENO))
        fputs("\033[H\033[J", stdout);
}

static int show_node(const struct invocation *invocation)
{
    struct node node;
    if (node_open(&node, &invocation->settings) < 0)
        return EXIT_USAGE;
    json_t *snapshot = snapshot_take(&node), *file;
    begin_screen(invocation);
    if (invocation->json)
        print_json(snapshot, invocation->watch);
    else if (invocation->metrics)
        show_metrics(snapshot);
    else
        show_table(snapshot, node.all_users);
    output_flush();
    int status = snapshot_report_silent(snapshot);
    size_t i;
    json_array_foreach(json_object_get(snapshot, "files"), i, file) {
        status = exit_worst(status, file_is_stuck(file) ? EXIT_FAILED : EXIT_DONE);
    }
    json_decref(snapshot);
    node_close(&node);
    return status;
}

static int collect(const struct target *target, void *verdicts)
{
    json_t *verdict = target_verdict(target);
    int status = verdict_status(verdict);
    json_array_append_new(verdicts, verdict);
    return status;
}

static int show_name(const struct invocation *invocation, const char *name)
{
    json_t *verdicts = json_array(), *verdict;
    bool directory = is_directory(name);
    int status = target_each(name, collect, verdicts);
    for (size_t i = json_array_size(verdicts); directory && i-- > 0;)
        if (verdict_status(json_array_get(verdicts, i)) == EXIT_DONE)
            json_array_remove(verdicts, i);
    size_t i;
    if (directory && invocation->json && status != EXIT_USAGE) {
        json_t *listing = json_pack("{s:s, s:O}", "path", escaped(name).text, "files", verdicts);
        print_json(listing, invocation->watch);
        json_decref(listing);
    } else if (directory && status == EXIT_DONE) {
        printf("%s: no incomplete files\n", escaped(name).text);
    } else {
        json_array_foreach(verdicts, i, verdict) {
            if (invocation->json)
                print_json(verdict, invocation->watch);
            else
                verdict_print(verdict, stdout, "");
        }
    }
    json_decref(verdicts);
    return status;
}

static int show_once(const struct invocation *invocation)
{
    if (!*invocation->operands)
        return show_node(invocation);
    int status = EXIT_DONE;
    begin_screen(invocation);
    for (char **name = invocation->operands; *name; name++)
        status = exit_worst(status, show_name(invocation, *name));
    return status;
}

int command_status(const struct invocation *invocation)
{
    int status = show_once(invocation);
    while (invocation->watch && output_flush()) {
        sys_sleep_ms(1000);
        if (!invocation->json && !is_terminal(STDOUT_FILENO))
            putchar('\n');
        status = show_once(invocation);
    }
    return status;
}
