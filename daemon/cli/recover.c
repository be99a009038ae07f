/* `spillway recover` and `spillway discard`. Both act on this node's logs only. */
#include "common/base/sys.h"
#include "daemon/cli/accept_incomplete.h"
#include "daemon/cli/command.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct mender {
    const struct invocation *invocation;
    struct node node;
    struct request request;
    struct progress progress;
    const char *current; /* the path being worked on */

    /* If a file was named. Its directory may be gone: `target.site.directory` is then -1. */
    const char *name;
    struct target target;
    char open_id[17], inode[24]; /* empty if it has no ledger, or does not exist */
};

static int locate(struct mender *mender, struct error *error)
{
    struct target *target = &mender->target;
    if (ledger_locate(mender->name, &target->location, target->path, error) < 0) {
        target->location.directory = -1;
        return path_absolute(mender->name, target->path, error);
    }
    json_t *verdict = target_verdict(target);
    text_copy(mender->open_id, sizeof mender->open_id, field_text(verdict, "open_id"));
    json_decref(verdict);
    struct stat about;
    if (stat(target->path, &about) == 0)
        text_format(mender->inode, sizeof mender->inode, "%ju", (uintmax_t)about.st_ino);
    return 0;
}

/* The open id finds a file that the job reached through another mount. A copy of the file and its
 * ledger has that id too, but not the inode. */
static bool is_named(const struct mender *mender, const json_t *file)
{
    return !mender->name || field_is(file, "path", escaped(mender->target.path).text) ||
           field_is(file, "id", mender->name) ||
           (*mender->open_id && field_is(file, "open_id", mender->open_id) &&
            field_is(file, "inode", mender->inode));
}

static bool has_work(const struct mender *mender, const json_t *file)
{
    bool discarding = mender->request.message.type == MESSAGE_DISCARD;
    if (field_is(file, "state", "open"))
        return discarding; /* for the daemon to refuse, with its reason */
    return file_is_stuck(file) || field_is(file, "state", "draining") ||
           (field_flag(file, "kept") && (discarding || mender->invocation->to));
}

static void on_progress(void *context, int64_t pending_bytes)
{
    struct mender *mender = context;
    progress_show(&mender->progress, pending_bytes, mender->current);
}

static bool has_finished(const struct mender *mender, const json_t *file)
{
    json_t *snapshot = snapshot_take(&mender->node), *now;
    bool finished = !json_array_size(json_object_get(snapshot, "silent"));
    size_t i;
    json_array_foreach(json_object_get(snapshot, "files"), i, now) {
        if (field_is(now, "id", field_text(file, "id")))
            finished = !file_is_stuck(now) && !file_is_pending(now);
    }
    json_decref(snapshot);
    return finished;
}

static int mend_file(struct mender *mender, const json_t *file)
{
    const struct source *source = mender->node.sources;
    while (!field_is(file, "spool", escaped(source->folder).text))
        source++;
    struct message reply;
    struct error error;
    const char *path = mender->current = field_text(file, "path");
    mender->request.message.entry = strtoull(field_text(file, "id"), NULL, 16);
    progress_begin(&mender->progress);
    int result = source_ask(&mender->node, source, &mender->request, &reply, NULL, &error);
    progress_end(&mender->progress);
    if (result < 0) {
        say(SAY_ERROR, "%s: the daemon stopped answering: %s. The command may be repeated", path,
            error.text);
        return EXIT_NO_DAEMON;
    }
    /* A drain that ended by itself since the snapshot has left nothing to recover. */
    if (reply.code == ENOENT && field_is(file, "state", "draining") &&
        mender->request.message.type == MESSAGE_RECOVER && !mender->invocation->to &&
        has_finished(mender, file))
        message_init(&reply, MESSAGE_REPLY);
    const char *text = *reply.text ? reply.text : reply.code ? strerror(reply.code) : "done";
    bool named = !strncmp(escaped(text).text, path, strlen(path));
    if (reply.code)
        say(SAY_ERROR, "%s%s%s", named ? "" : path, named ? "" : ": ", text);
    else
        printf("%s%s%s\n", named ? "" : path, named ? "" : ": ", escaped(text).text);
    return reply.code ? EXIT_FAILED : EXIT_DONE;
}

/* A file was named, and this node has no logs of it. */
static int without_logs(const struct mender *mender)
{
    const struct invocation *invocation = mender->invocation;
    const struct target *target = &mender->target;
    bool needs_logs = mender->request.message.type == MESSAGE_DISCARD || invocation->to;
    json_t *verdict = target->location.directory < 0 ? NULL : target_verdict(target);
    int status = verdict ? verdict_status(verdict) : EXIT_DONE;
    if (status != EXIT_DONE && invocation->force && !needs_logs) {
        status = accept_file(target, invocation->settings.timeout_ms);
    } else if (status != EXIT_DONE) {
        say(SAY_ERROR, "%s: this node has no logs of it to act on", target->path);
        verdict_print(verdict, stderr, "spillway: ");
        status = needs_logs ? EXIT_FAILED : status;
    } else if (needs_logs || access(target->path, F_OK) < 0) {
        say(SAY_ERROR, "%s: this node has no logs of it", target->path);
        status = EXIT_FAILED;
    } else {
        printf("%s: complete; nothing to recover\n", escaped(target->path).text);
    }
    json_decref(verdict);
    return status;
}

/* This node's part is done; other nodes' parts may not be. */
static void tell_what_remains(const struct mender *mender)
{
    json_t *verdict = target_verdict(&mender->target);
    if (verdict_status(verdict) != EXIT_DONE && output_flush())
        verdict_print(verdict, stderr, "spillway: ");
    json_decref(verdict);
}

static int mend_all(struct mender *mender)
{
    bool revivable = node_revive(&mender->node);
    json_t *snapshot = snapshot_take(&mender->node), *file;
    /* A daemon that was dying still held its lock. */
    if (revivable && source_state(mender->node.sources) == FOLDER_IS_ABANDONED &&
        node_revive(&mender->node)) {
        json_decref(snapshot);
        snapshot = snapshot_take(&mender->node);
    }
    int status = snapshot_report_silent(snapshot);
    size_t mended = 0, i;
    json_array_foreach(json_object_get(snapshot, "files"), i, file) {
        if (is_named(mender, file) && has_work(mender, file)) {
            status = exit_worst(status, mend_file(mender, file));
            mended++;
        }
    }
    json_decref(snapshot);
    if (status != EXIT_DONE)
        return status;
    if (!mender->name && !mended)
        puts("nothing to recover");
    else if (mender->name && !mended)
        return without_logs(mender);
    else if (mender->target.location.directory >= 0)
        tell_what_remains(mender);
    return EXIT_DONE;
}

static int mend(const struct invocation *invocation, enum message_type type)
{
    struct mender mender = {.invocation = invocation,
                            .name = *invocation->operands,
                            .request = {.progress = on_progress, .context = &mender},
                            .target.location.directory = -1};
    struct message *message = &mender.request.message;
    struct error error;
    message_init(message, type);
    message->flags = invocation->force ? FLAG_FORCE : 0;
    if ((invocation->to && path_absolute(invocation->to, message->text, &error) < 0) ||
        (mender.name && locate(&mender, &error) < 0)) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_USAGE;
    }
    int status = EXIT_USAGE;
    if (node_open(&mender.node, &invocation->settings) == 0)
        status = mend_all(&mender);
    node_close(&mender.node);
    sys_close(&mender.target.location.directory);
    return status;
}

int command_recover(const struct invocation *invocation)
{
    return mend(invocation, MESSAGE_RECOVER);
}

int command_discard(const struct invocation *invocation)
{
    return mend(invocation, MESSAGE_DISCARD);
}
