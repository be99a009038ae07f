#include "daemon/cli/trial.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/entry.h"
#include "common/format/log.h"
#include "common/ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROBE_BYTES = 4096 };

struct probe {
    struct client *client;
    char path[PATH_MAX];
    struct ledger_location location;
    int target;
    uint64_t open_id, inode, entry, slot;
    struct board *board;
    struct {
        struct record record;
        struct run run;
        uint64_t payload[PROBE_BYTES / sizeof(uint64_t)];
    } logged;
};

/* If `fd` is not NULL, the reply must bring one descriptor. */
static int call(struct probe *probe, struct message *message, const struct message_fds *sent,
                int *fd, struct error *error)
{
    struct message_fds received;
    message->entry = probe->entry;
    message->slot = probe->slot;
    if (client_send(probe->client, message, sent, error) < 0 ||
        client_receive(probe->client, message, &received, error) < 0)
        return -1;
    if (!message->code && fd && received.count == 1) {
        *fd = received.fd[0];
        return 0;
    }
    message_fds_close(&received);
    if (message->code)
        return error_set(error, message->code, "%s",
                         *message->text ? message->text : strerror(message->code));
    return fd ? error_set(error, EPROTO, "the daemon's reply lacks a descriptor") : 0;
}

static int attach(struct probe *probe, struct error *error)
{
    struct stat about;
    if (fstat(probe->target, &about) < 0)
        return error_system(error, "cannot examine %s", probe->path);
    probe->inode = about.st_ino;
    struct message message;
    message_init(&message, MESSAGE_ATTACH);
    message.attach = (struct attach_request){.open_id = probe->open_id,
                                             .device = about.st_dev,
                                             .inode = about.st_ino,
                                             .mtime_ns = timespec_ns(about.st_mtim),
                                             .timeout_ms = probe->client->timeout_ms,
                                             .domain_size = MIB,
                                             .nodes = 1};
    text_copy(message.text, sizeof message.text, probe->path);
    struct message_fds fds = {2, {probe->target, probe->location.directory}};
    int entry = -1;
    if (call(probe, &message, &fds, &entry, error) < 0)
        return error_wrap(error, "the daemon does not take the file");
    probe->entry = message.entry;
    probe->slot = message.slot;
    probe->board = board_map(entry, error);
    sys_close(&entry);
    return probe->board ? 0 : -1;
}

static int activate(struct probe *probe, struct error *error)
{
    struct ledger_header header = {.open_id = probe->open_id,
                                   .inode = probe->inode,
                                   .created_ns = clock_ns(CLOCK_REALTIME),
                                   .owner = geteuid(),
                                   .nodes = 1};
    text_copy(header.name, sizeof header.name, basename(probe->path));
    if (ledger_create(&probe->location, &header, NULL, 0600, error) < 0)
        return -1;
    struct message message;
    message_init(&message, MESSAGE_ACTIVATE);
    return call(probe, &message, NULL, NULL, error);
}

static int append(struct probe *probe, struct error *error)
{
    struct slot *slot = &probe->board->slot[probe->slot];
    struct segment_id id = {probe->entry, probe->slot, log_sequence(slot->tail)};
    struct message message;
    int segment = -1;
    message_init(&message, MESSAGE_SEGMENT);
    message.flags = FLAG_NO_WAIT;
    message.segment.sequence = id.sequence;
    message.segment.size = SEGMENT_SMALLEST;
    if (call(probe, &message, NULL, &segment, error) < 0)
        return error_wrap(error, "no room for a log (see the settings capacity and reserve)");
    for (size_t i = 0; i < COUNT_OF(probe->logged.payload); i++)
        probe->logged.payload[i] = probe->open_id * (i + 1);
    probe->logged.record = (struct record){.runs = 1, .order = ++probe->board->order};
    probe->logged.run = run_of_range(0, PROBE_BYTES);
    record_seal(&probe->logged.record, probe->logged.payload, PROBE_BYTES, segment_generation(id),
                SEGMENT_HEADER_SIZE);
    int result = sys_write_at(segment, &probe->logged, sizeof probe->logged, SEGMENT_HEADER_SIZE);
    sys_close(&segment);
    if (result < 0)
        return error_system(error, "cannot write a log");
    slot->low = 0;
    slot->high = PROBE_BYTES;
    slot->staged_bytes += PROBE_BYTES;
    slot->tail = log_position(id.sequence, SEGMENT_HEADER_SIZE + record_size(1, PROBE_BYTES));
    return 0;
}

static int drain_and_compare(struct probe *probe, struct error *error)
{
    struct message message;
    message_init(&message, MESSAGE_CLOSE);
    if (call(probe, &message, NULL, NULL, error) < 0)
        return error_wrap(error, "the drain failed");
    char found[PROBE_BYTES + 1];
    ssize_t size = sys_read_at(probe->target, found, sizeof found, 0);
    if (size < 0)
        return error_system(error, "cannot read %s", probe->path);
    if (size != PROBE_BYTES || memcmp(found, probe->logged.payload, PROBE_BYTES) != 0)
        return error_set(error, EIO, "the bytes read back from %s are wrong", probe->path);
    return 0;
}

static int exercise(struct probe *probe, struct error *error)
{
    if (attach(probe, error) < 0)
        return -1;
    if (activate(probe, error) == 0 && append(probe, error) == 0 &&
        drain_and_compare(probe, error) == 0)
        return 0;
    /* A trial must not leave a failed file for the user to clear away. */
    struct message message;
    struct error ignored;
    static const enum message_type steps[] = {MESSAGE_CLOSE, MESSAGE_DISCARD};
    for (size_t i = 0; i < COUNT_OF(steps) && probe->client->socket >= 0; i++) {
        message_init(&message, steps[i]);
        call(probe, &message, NULL, NULL, &ignored);
    }
    return -1;
}

int probe_write(struct client *client, const char *directory, struct error *error)
{
    struct probe probe = {.client = client, .open_id = sys_random_id()};
    char name[PATH_MAX];
    if (!text_format(name, sizeof name, "%s/spillway-check-%016" PRIx64, directory, probe.open_id))
        return error_set(error, ENAMETOOLONG, "the name %s is too long", directory);
    if (ledger_locate(name, &probe.location, probe.path, error) < 0)
        return -1;
    probe.target = open(probe.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int result = probe.target < 0 ? error_system(error, "cannot make a file in %s", directory)
                                  : exercise(&probe, error);
    if (probe.board)
        board_unmap(probe.board);
    if (probe.target >= 0) {
        sys_close(&probe.target);
        bool removed =
            unlink(probe.path) == 0 &&
            (unlinkat(probe.location.directory, probe.location.name, 0) == 0 || errno == ENOENT);
        if (!removed && result == 0)
            result = error_system(error, "cannot remove %s", probe.path);
    }
    sys_close(&probe.location.directory);
    return result;
}
