/* `spillway status`. It starts no daemon and writes nothing. */
#include "daemon/cli/status.h"

#include "common/base/sys.h"
#include "daemon/cli/named_file.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/show_finding.h"
#include "daemon/cli/show_metrics.h"
#include "daemon/cli/show_table.h"

#include <unistd.h>

static void begin_screen(const struct invocation *invocation)
{
    if (invocation->watch && !invocation->json && is_terminal(STDOUT_FILENO))
        fputs("\033[H\033[J", stdout);
}

static int show_node(const struct invocation *invocation)
{
    struct daemons daemons;
    if (daemons_find(&daemons, &invocation->settings) < 0)
        return EXIT_USAGE;
    struct node_status node = node_status_take(&daemons);
    begin_screen(invocation);
    if (invocation->json)
        print_json(node_status_write(&node), invocation->watch);
    else if (invocation->metrics)
        show_metrics(&node);
    else
        show_table(&node, daemons.all_users);
    output_flush();
    int status = node_status_report_silent(&node);
    for (size_t i = 0; i < node.file_count; i++)
        status = exit_worst(status, file_status_is_stuck(&node.files[i]) ? EXIT_FAILED : EXIT_DONE);
    node_status_free(&node);
    daemons_free(&daemons);
    return status;
}

struct showing {
    const struct invocation *invocation;
    bool directory; /* its complete files are left out */
    json_t *listed; /* its other files, under --json */
};

static int show_file(const struct named_file *file, void *context)
{
    const struct showing *showing = context;
    struct finding finding = named_file_examine(file);
    bool shown = !showing->directory || finding.exit_status != EXIT_DONE;
    if (shown && !showing->invocation->json)
        show_finding(&finding, stdout, "");
    else if (shown && showing->directory)
        json_array_append_new(showing->listed, show_finding_as_json(&finding));
    else if (shown)
        print_json(show_finding_as_json(&finding), showing->invocation->watch);
    finding_free(&finding);
    return finding.exit_status;
}

static int show_name(const struct invocation *invocation, const char *name)
{
    struct showing showing = {invocation, is_directory(name), json_array()};
    int status = named_file_each(name, show_file, &showing);
    if (showing.directory && invocation->json && status != EXIT_USAGE)
        print_json(json_pack("{ss sO}", "path", escaped(name).text, "files", showing.listed),
                   invocation->watch);
    else if (showing.directory && status == EXIT_DONE)
        printf("%s: no incomplete files\n", escaped(name).text);
    json_decref(showing.listed);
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
