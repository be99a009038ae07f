/* `spillway recover` and `spillway discard`. Both act on this node's logs only. */
#include "daemon/cli/recover.h"

#include "common/base/sys.h"
#include "daemon/cli/accept_incomplete.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"
#include "daemon/cli/show_finding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct mender {
    const struct invocation *invocation;
    struct daemons daemons;
    struct request request;
    struct progress_meter progress;
    const char *current; /* the path being worked on */

    /* If a file was named. Its directory may be gone: `named.location.directory` is then -1. */
    const char *name;
    struct named_file named;
    char open_id[17], inode[24]; /* empty if it has no ledger, or does not exist */
};

static int locate(struct mender *mender, struct error *error)
{
    struct named_file *named = &mender->named;
    if (ledger_locate(mender->name, &named->location, named->path, error) < 0) {
        named->location.directory = -1;
        return path_absolute(mender->name, named->path, error);
    }
    struct finding finding = named_file_examine(named);
    if (finding.view.has_header)
        text_format(mender->open_id, sizeof mender->open_id, "%016" PRIx64,
                    finding.view.header.open_id);
    /* For a name that waits for another file, that one is drained, but never forced or given up. */
    bool stands_in = finding.view.by_marker && mender->request.message.type == MESSAGE_RECOVER &&
                     !mender->invocation->force && !mender->invocation->to;
    struct stat about = {.st_ino = finding.view.header.inode};
    finding_free(&finding);
    if (stands_in || stat(named->path, &about) == 0)
        text_format(mender->inode, sizeof mender->inode, "%ju", (uintmax_t)about.st_ino);
    return 0;
}

/* The open id finds a file that the job reached through another mount. A copy of the file and its
 * ledger has that id too, but not the inode. */
static bool is_named(const struct mender *mender, const struct file_status *file)
{
    return !mender->name || !strcmp(file->path, escaped(mender->named.path).text) ||
           !strcmp(file->id, mender->name) ||
           (*mender->open_id && !strcmp(file->open_id, mender->open_id) &&
            !strcmp(file->inode, mender->inode));
}

static bool has_work(const struct mender *mender, const struct file_status *file)
{
    bool discarding = mender->request.message.type == MESSAGE_DISCARD;
    if (file->known_state == STATUS_OPEN)
        return discarding; /* for the daemon to refuse, with its reason */
    return file_status_is_stuck(file) || file->known_state == STATUS_DRAINING ||
           (file->kept && (discarding || mender->invocation->to));
}

static void on_progress(void *context, int64_t pending_bytes)
{
    struct mender *mender = context;
    progress_show(&mender->progress, pending_bytes, mender->current);
}

static bool has_finished(const struct mender *mender, const struct file_status *file)
{
    struct node_status node = node_status_take(&mender->daemons);
    bool finished = !node.silent_count;
    for (size_t i = 0; i < node.file_count; i++) {
        const struct file_status *now = &node.files[i];
        if (!strcmp(now->id, file->id))
            finished = !file_status_is_stuck(now) && !file_status_is_pending(now);
    }
    node_status_free(&node);
    return finished;
}

static int mend_file(struct mender *mender, const struct file_status *file)
{
    const struct user_folder *folder = mender->daemons.folders;
    while (strcmp(file->spool, escaped(folder->path).text) != 0)
        folder++;
    struct message reply;
    struct error error;
    const char *path = mender->current = file->path;
    mender->request.message.entry = strtoull(file->id, NULL, 16);
    progress_begin(&mender->progress);
    int result = daemons_ask(&mender->daemons, folder, &mender->request, &reply, NULL, &error);
    progress_end(&mender->progress);
    if (result < 0) {
        say(SAY_ERROR, "%s: the daemon stopped answering: %s. The command may be repeated", path,
            error.text);
        return EXIT_NO_DAEMON;
    }
    /* A drain that ended by itself since the snapshot has left nothing to recover. */
    if (reply.code == ENOENT && file->known_state == STATUS_DRAINING &&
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
    const struct named_file *named = &mender->named;
    bool needs_logs = mender->request.message.type == MESSAGE_DISCARD || invocation->to;
    struct finding finding = {.exit_status = EXIT_DONE};
    if (named->location.directory >= 0)
        finding = named_file_examine(named);
    int status = finding.exit_status;
    if (status != EXIT_DONE && invocation->force && !needs_logs) {
        status = accept_incomplete(named, invocation->settings.timeout_ms);
    } else if (finding.verdict.state == VERDICT_ABORTED && !needs_logs) {
        show_finding(&finding, stderr, "spillway: nothing to recover: ");
        status = EXIT_DONE;
    } else if (status != EXIT_DONE) {
        say(SAY_ERROR, "%s: this node has no logs of it to act on", named->path);
        show_finding(&finding, stderr, "spillway: ");
        status = needs_logs ? EXIT_FAILED : status;
    } else if (needs_logs || access(named->path, F_OK) < 0) {
        say(SAY_ERROR, "%s: this node has no logs of it", named->path);
        status = EXIT_FAILED;
    } else {
        printf("%s: complete; nothing to recover\n", escaped(named->path).text);
    }
    finding_free(&finding);
    return status;
}

/* This node's part is done; other nodes' parts may not be. */
static int see_what_remains(const struct mender *mender)
{
    const struct invocation *invocation = mender->invocation;
    struct finding finding = named_file_examine(&mender->named);
    int status = EXIT_DONE;
    if (finding.verdict.state == VERDICT_ABORTED && invocation->force)
        status = accept_incomplete(&mender->named, invocation->settings.timeout_ms);
    else if (finding.exit_status != EXIT_DONE && output_flush())
        show_finding(&finding, stderr, "spillway: ");
    finding_free(&finding);
    return status;
}

static int mend_all(struct mender *mender)
{
    bool revivable = daemons_revive_own(&mender->daemons);
    struct node_status node = node_status_take(&mender->daemons);
    /* A daemon that was dying still held its lock. */
    if (revivable && daemons_own_are_abandoned(&mender->daemons) &&
        daemons_revive_own(&mender->daemons)) {
        node_status_free(&node);
        node = node_status_take(&mender->daemons);
    }
    int status = node_status_report_silent(&node);
    size_t mended = 0;
    for (size_t i = 0; i < node.file_count; i++) {
        const struct file_status *file = &node.files[i];
        if (is_named(mender, file) && has_work(mender, file)) {
            status = exit_worst(status, mend_file(mender, file));
            mended++;
        }
    }
    node_status_free(&node);
    if (status != EXIT_DONE)
        return status;
    if (!mender->name && !mended)
        puts("nothing to recover");
    else if (mender->name && !mended)
        return without_logs(mender);
    else if (mender->named.location.directory >= 0)
        return see_what_remains(mender);
    return EXIT_DONE;
}

static int mend(const struct invocation *invocation, enum message_type type)
{
    struct mender mender = {.invocation = invocation,
                            .name = *invocation->operands,
                            .request = {.progress = on_progress, .context = &mender},
                            .named.location.directory = -1};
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
    if (daemons_find(&mender.daemons, &invocation->settings) == 0)
        status = mend_all(&mender);
    daemons_free(&mender.daemons);
    sys_close(&mender.named.location.directory);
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
