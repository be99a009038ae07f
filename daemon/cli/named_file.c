#include "daemon/cli/named_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NODES_SHOWN = 20 };

bool is_directory(const char *name)
{
    struct stat about;
    return stat(name, &about) == 0 && S_ISDIR(about.st_mode);
}

static int is_ledger_name(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name), suffix = strlen(LEDGER_SUFFIX);
    return entry->d_name[0] == '.' && length > suffix + 1 &&
           !strcmp(entry->d_name + length - suffix, LEDGER_SUFFIX);
}

/* A long name is whole only in the header. Returns false if this is no ledger, or no longer. */
static bool name_target(struct target *target, const char *directory)
{
    struct ledger ledger;
    struct error error;
    char name[256], expected[256];
    text_copy(name, strlen(target->location.name) - strlen(LEDGER_SUFFIX),
              target->location.name + 1);
    if (ledger_open(&target->location, &ledger, &error) == 0) {
        ledger_name(ledger.header.name, expected);
        if (!strcmp(expected, target->location.name))
            text_copy(name, sizeof name, ledger.header.name);
        ledger_close(&ledger);
    } else if (error.code == ENOENT || error.code == ENOTSUP) {
        return false;
    }
    text_format(target->path, sizeof target->path, "%s/%s", directory[1] ? directory : "", name);
    return true;
}

static int each_in_directory(const char *name, int (*visit)(const struct target *, void *),
                             void *context)
{
    char directory[PATH_MAX];
    struct dirent **entries = NULL;
    struct target target = {.location.directory = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    int count =
        target.location.directory < 0 || !realpath(name, directory)
            ? -1
            : scandirat(target.location.directory, ".", &entries, is_ledger_name, versionsort);
    int status = count < 0 ? EXIT_USAGE : EXIT_DONE;
    if (count < 0)
        say(SAY_ERROR, "cannot list %s: %s", name, strerror(errno));
    for (int i = 0; i < count; i++) {
        text_copy(target.location.name, sizeof target.location.name, entries[i]->d_name);
        free(entries[i]);
        if (name_target(&target, directory))
            status = exit_worst(status, visit(&target, context));
    }
    free(entries);
    sys_close(&target.location.directory);
    return status;
}

int target_each(const char *name, int (*visit)(const struct target *, void *), void *context)
{
    if (is_directory(name))
        return each_in_directory(name, visit, context);
    struct target target;
    struct error error;
    struct stat about;
    if (ledger_locate(name, &target.location, target.path, &error) < 0) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_USAGE;
    }
    int status = EXIT_USAGE;
    if (fstatat(target.location.directory, target.location.name, &about, AT_SYMLINK_NOFOLLOW) ==
            0 ||
        stat(target.path, &about) == 0)
        status = visit(&target, context);
    else
        say(SAY_ERROR, "%s: %s", name, strerror(errno));
    sys_close(&target.location.directory);
    return status;
}

static json_t *describe_page(const struct ledger_page *page, uint32_t index)
{
    json_t *node = json_pack("{s:I, s:n}", "node", (json_int_t)index, "error");
    set_text(node, "host", page->host);
    set_text(node, "state", node_state_name(page->state));
    set_number(node, "pending_bytes", MAX(0, MIN(page->pending_bytes, NUMBER_MAX)));
    if (*page->text)
        set_text(node, "error", page->text);
    return node;
}

struct census {
    json_t *nodes;
    uint32_t *states;
    int64_t pending;
};

static bool add_node(void *context, uint32_t index, const struct ledger_page *page)
{
    struct census *census = context;
    json_t *node = describe_page(page, index);
    census->states[page->state]++;
    census->pending = add_numbers(census->pending, field_number(node, "pending_bytes"));
    json_array_append_new(census->nodes, node);
    return false;
}

/* Counts the nodes in each state. */
static int add_nodes(json_t *verdict, struct ledger *ledger, uint32_t states[NODE_STATE_END],
                     struct error *error)
{
    struct census census = {json_object_get(verdict, "nodes"), states, 0};
    if (ledger_each_page(ledger, add_node, &census, error) < 0)
        return -1;
    set_number(verdict, "pending_bytes", census.pending);
    return 0;
}

static void conclude(json_t *verdict, const char *state, const char *why)
{
    set_text(verdict, "state", state);
    if (why)
        set_text(verdict, "error", why);
}

static void judge(json_t *verdict, const struct target *target, struct ledger *ledger)
{
    const struct ledger_header *header = &ledger->header;
    uint32_t states[NODE_STATE_END] = {0};
    struct error error;
    struct stat about;
    char id[17];
    text_format(id, sizeof id, "%016" PRIx64, header->open_id);
    set_text(verdict, "open_id", id);
    set_text(verdict, "job", header->job);
    bool replaced = stat(target->path, &about) == 0 && about.st_ino != header->inode;
    if (add_nodes(verdict, ledger, states, &error) < 0)
        conclude(verdict, "failed", error.text);
    else if (states[NODE_FAILED] || states[NODE_HELD])
        conclude(verdict, "failed",
                 "the missing data is safe on the nodes named. There, run: spillway recover");
    else if (replaced && states[NODE_DONE] + states[NODE_LOST] == header->nodes)
        conclude(verdict, "complete", NULL); /* The mark went with the file that was deleted. */
    else if (states[NODE_LOST])
        conclude(
            verdict, "failed",
            "data was lost. Write the file again, or accept it with: spillway recover --force");
    else if (states[NODE_DONE] < header->nodes)
        conclude(verdict, "pending", NULL);
    else if (header->flags & LEDGER_MARKED) {
        error_set(&error, EIO, "%s. Write the file again, or accept it with: %s",
                  *header->note ? header->note : "it lacks data of an earlier open",
                  "spillway recover --force");
        conclude(verdict, "failed", error.text);
    }
}

json_t *target_verdict(const struct target *target)
{
    json_t *verdict =
        json_pack("{s:s, s:s, s:i, s:s, s:n, s:n, s:[]}", "path", escaped(target->path).text,
                  "state", "complete", "pending_bytes", 0, "job", "", "open_id", "error", "nodes");
    struct ledger ledger;
    struct error error;
    if (ledger_open(&target->location, &ledger, &error) == 0) {
        judge(verdict, target, &ledger);
        ledger_close(&ledger);
    } else if (error.code == ENODATA) {
        conclude(verdict, "pending", "it is being opened");
    } else if (error.code != ENOENT && error.code != ENOTSUP) {
        /* With ENOTSUP, something else has the ledger's name, so the file was never staged. */
        conclude(verdict, "failed", error.text);
    }
    return verdict;
}

int verdict_status(const json_t *verdict)
{
    return field_is(verdict, "state", "complete")  ? EXIT_DONE
           : field_is(verdict, "state", "pending") ? EXIT_PENDING
                                                   : EXIT_FAILED;
}

static void print_node(const json_t *node, FILE *to)
{
    const char *host = field_text(node, "host"), *cause = field_text(node, "error");
    fprintf(to, "  node %" PRId64, field_number(node, "node"));
    if (field_is(node, "state", node_state_name(NODE_BLANK)))
        fputs(" has not reported\n", to);
    else
        fprintf(to, " (%s): %s, %s pending%s%s\n", host, field_text(node, "state"),
                text_size(field_number(node, "pending_bytes")).text, *cause ? ": " : "", cause);
}

void verdict_print(const json_t *verdict, FILE *to, const char *prefix)
{
    const char *job = field_text(verdict, "job"), *cause = field_text(verdict, "error");
    int status = verdict_status(verdict);
    fprintf(to, "%s%s: %s", prefix, field_text(verdict, "path"),
            status == EXIT_FAILED ? "incomplete" : field_text(verdict, "state"));
    if (status != EXIT_DONE && *job)
        fprintf(to, " (job %s)", job);
    fprintf(to, "%s%s\n", *cause ? ": " : "", cause);
    if (status == EXIT_DONE)
        return;
    /* Nodes in trouble come first, so that a long list does not hide them. */
    size_t unfinished = 0, i;
    json_t *node;
    for (int troubled = 1; troubled >= 0; troubled--) {
        json_array_foreach(json_object_get(verdict, "nodes"), i, node) {
            if (!field_is(node, "state", node_state_name(NODE_DONE)) &&
                (*field_text(node, "error") != '\0') == troubled && unfinished++ < NODES_SHOWN)
                print_node(node, to);
        }
    }
    if (unfinished > NODES_SHOWN)
        fprintf(to, "  and %zu more; --json lists them all\n", unfinished - NODES_SHOWN);
}
