#include "daemon/cli/trial.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/drain_flags.h"
#include "common/ledger/claim.h"
#include "daemon/cli/interruption.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES MIB

static int may_go_on(struct error *error)
{
    return interruption_came() ? error_set(error, EINTR, "interrupted") : 0;
}

static void on_tick(void *context, const struct message *progress)
{
    const struct trial *trial = context;
    if (progress && interruption_came())
        say_once(SAY_WARN, "waiting for the daemon, to remove %s; a second signal leaves it there",
                 trial->path);
}

/* No two words of a file are the same, so that no file system can compress or share its blocks. */
static void fill_block(struct trial *trial)
{
    uint64_t first = (uint64_t)trial->size / sizeof(uint64_t) + 1, factor = trial->open_id | 1;
    for (size_t i = 0; i < (size_t)trial->block_size / sizeof(uint64_t); i++)
        trial->block[i] = (first + i) * factor;
}

static int attach(struct trial *trial, enum drain_mode mode, struct error *error)
{
    struct stat about;
    if (fstat(trial->target, &about) < 0)
        return error_system(error, "cannot examine %s", trial->path);
    struct message request, reply;
    message_init(&request, MESSAGE_ATTACH);
    request.flags = FLAG_ONCLOSE | drain_flags(mode);
    request.attach = (struct attach_request){.open_id = trial->open_id,
                                             .device = about.st_dev,
                                             .inode = about.st_ino,
                                             .mtime_ns = timespec_ns(about.st_mtim),
                                             .timeout_ms = trial->link.client.timeout_ms,
                                             .domain_size = MIB,
                                             .nodes = 1};
    text_copy(request.text, sizeof request.text, trial->path);
    struct link_file file = {trial->path, trial->target, trial->location.directory};
    if (link_attach(&trial->link, file, &request, &reply, error) < 0)
        return error_wrap(error, "the daemon does not take the file");

    struct ledger_draft draft = {.header = {.open_id = trial->open_id,
                                            .inode = about.st_ino,
                                            .created_ns = clock_ns(CLOCK_REALTIME),
                                            .owner = geteuid(),
                                            .nodes = 1}};
    text_copy(draft.header.name, sizeof draft.header.name, basename(trial->path));
    if (ledger_create(&trial->location, &draft, error) < 0)
        return -1;
    return link_request(&trial->link, MESSAGE_ACTIVATE, 0, error);
}

int trial_begin(struct trial *trial, const struct trial_setup *setup, enum drain_mode mode,
                struct error *error)
{
    *trial = (struct trial){.location.directory = -1,
                            .target = -1,
                            .open_id = sys_random_id(),
                            .block = grow(NULL, 1, BLOCK_BYTES)};
    link_init(&trial->link, (struct link_hooks){.tick = on_tick, .context = trial});
    writer_init(&trial->writer, &trial->link);
    char name[PATH_MAX];
    if (!text_format(name, sizeof name, "%s/spillway-check-%016" PRIx64, setup->directory,
                     trial->open_id))
        return error_set(error, ENAMETOOLONG, "the name %s is too long", setup->directory);
    if (link_connect(&trial->link, setup->place, setup->timeout_ms, error) < 0 ||
        ledger_locate(name, &trial->location, trial->path, error) < 0)
        return -1;
    interruption_hold();
    trial->target = open(trial->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (trial->target < 0)
        return error_system(error, "cannot make a file in %s", setup->directory);
    return attach(trial, mode, error);
}

int trial_stage(struct trial *trial, int64_t bytes, struct error *error)
{
    for (int64_t end = trial->size + bytes; trial->size < end; trial->size += trial->block_size) {
        if (may_go_on(error) < 0)
            return -1;
        trial->block_size = MIN(end - trial->size, BLOCK_BYTES);
        fill_block(trial);
        struct run run = run_of_range(trial->size, trial->size + trial->block_size);
        struct unwritten rest = {.runs = &run, .count = 1, .bytes = (const char *)trial->block};
        if (writer_append(&trial->writer, &rest, error) < 0)
            return error_wrap(error, "%s",
                              error->code == ENOSPC || error->code == EDQUOT
                                  ? "no room for a log (see the settings capacity and reserve)"
                                  : "cannot write a log");
    }
    return link_request(&trial->link, MESSAGE_SYNC_LOG, 0, error);
}

int trial_drain(struct trial *trial, struct error *error)
{
    if (may_go_on(error) < 0)
        return -1;
    if (link_request(&trial->link, MESSAGE_FENCE, FLAG_SYNC, error) == 0)
        return 0;
    /* The daemon's own text would tell the user to recover a file that is about to go. */
    return error_set(error, error->code, "the drain failed: %s", strerror(error->code));
}

static int compare_last_block(const struct trial *trial, struct error *error)
{
    size_t size = (size_t)trial->block_size;
    int64_t start = trial->size - trial->block_size;
    char *found = grow(NULL, size + 1, 1);
    ssize_t got = -1;
    if (filesystem_refresh_data(filesystem_of(trial->target), trial->target, start, INT64_MAX) == 0)
        got = sys_read_at(trial->target, found, size + 1, start);
    int result = 0;
    if (got < 0)
        result = error_system(error, "cannot read %s", trial->path);
    else if ((size_t)got != size || memcmp(found, trial->block, size) != 0)
        result = error_set(error, EIO, "the bytes read back from %s are wrong", trial->path);
    free(found);
    return result;
}

/* A trial must not leave a failed file for the user to clear away. */
static void discard_logs(struct link *link)
{
    struct message request, reply;
    struct error error;
    (void)link_request(link, MESSAGE_CLOSE, FLAG_NO_WAIT, &error);
    message_init(&request, MESSAGE_DISCARD);
    request.entry = link->entry;
    client_close(&link->client);
    int result = client_ask(&link->client, CLIENT_START, &request, &reply, &error);
    if (result == 0 && reply.code && reply.code != ENOENT)
        result = error_set(&error, reply.code, "%s", reply.text);
    if (result < 0)
        say(SAY_WARN, "the trial's logs may be left: %s. To remove them, run: spillway discard %s",
            error.text, quoted(link->file.path).text);
}

static int remove_file(struct trial *trial, struct error *error)
{
    const struct ledger_location *ledger = &trial->location;
    sys_close(&trial->target);
    if (unlink(trial->path) < 0 && errno != ENOENT)
        return error_system(error, "cannot remove %s", trial->path);
    if (unlinkat(ledger->directory, ledger->name, 0) < 0 && errno != ENOENT)
        return error_system(error, "cannot remove the ledger of %s", trial->path);
    return ledger_drop_claim(ledger, trial->open_id, error);
}

int trial_end(struct trial *trial, int result, struct error *error)
{
    writer_seal(&trial->writer);
    if (result == 0)
        result = link_request(&trial->link, MESSAGE_CLOSE, 0, error);
    if (result == 0)
        result = compare_last_block(trial, error);
    else if (trial->link.board)
        discard_logs(&trial->link);
    writer_close(&trial->writer);
    link_close(&trial->link);

    struct error leftover;
    if (trial->target >= 0 && remove_file(trial, result == 0 ? error : &leftover) < 0) {
        if (result < 0)
            say(SAY_WARN, "%s", leftover.text);
        result = -1;
    }
    sys_close(&trial->location.directory);
    free(trial->block);
    interruption_release();
    return result;
}
