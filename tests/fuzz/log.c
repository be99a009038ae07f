/* Records and segments. Some inputs are a segment's name, or a header forged with a right checksum.
 * The others write a real segment, damage it, and have the daemon's reader drain it: no wrong byte
 * may come out, and each byte that does not come out must be reported lost. */
#include "common/base/sys.h"
#include "daemon/work/batch.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { TARGET_SIZE = 1024, MOST_RECORDS = 12, MOST_RUNS = 3, SEGMENT_SIZE = 8192 };

static const struct segment_id id = {.entry = 9, .slot = 0, .sequence = 0};
static _Alignas(LOG_ALIGN) char segment[SEGMENT_SIZE];

static void forge(struct input *input)
{
    struct record *record = calloc(1, RECORD_MAX_HEAD);
    require(record);
    record->runs = (uint32_t)take_number(input, 2) % (RECORD_MAX_RUNS + 1);
    int64_t head = record_head_size(record->runs), bytes = 0;
    take(input, record + 1, (size_t)head - sizeof *record);
    record_seal(record, "", 0, 1, 0);
    int64_t payload = record_check_head(record, head, 1, 0);
    require(payload <= RECORD_MAX_PAYLOAD && record_check_head(record, head - 1, 1, 0) < 0);
    for (uint32_t i = 0; payload >= 0 && i < record->runs; i++) {
        const struct run *run = &record_runs(record)[i];
        bytes += run_bytes(run);
        require(run_bytes_below(run, run_end(run)) == run_bytes(run));
        require(run_offset_of(run, run_bytes(run) - 1) == run_end(run) - 1);
    }
    require(payload < 0 || payload == bytes);
    free(record);
}

static void parse_name(struct input *input)
{
    char name[64] = "";
    struct segment_id parsed;
    take(input, name, sizeof name - 1);
    require(!segment_parse_name(name, &parsed) || parsed.sequence <= UINT32_MAX);
}

/* Never 0, which stands for a byte that was not written. */
static char byte_at(int64_t offset)
{
    return (char)(offset % 127 + 1);
}

/* Returns the tail. */
static int64_t write_segment(struct input *input, char *logged)
{
    memset(segment, 0, sizeof segment);
    segment_header_init((struct segment_header *)segment, id);
    int64_t at = SEGMENT_HEADER_SIZE, records = take_number(input, 1) % MOST_RECORDS;
    for (int64_t order = 1; order <= records; order++) {
        struct record *record = (struct record *)(segment + at);
        *record = (struct record){.runs = 1 + take_number(input, 1) % MOST_RUNS, .order = order};
        char *payload = segment + at + record_head_size(record->runs);
        int64_t size = 0;
        for (uint32_t i = 0; i < record->runs; i++) {
            int64_t start = take_number(input, 1) * 2, shape = take_number(input, 1);
            int64_t length = 1 + shape % 32, count = 1 + shape / 64;
            struct run run = {start, length, count > 1 ? length + 9 : 0, count};
            ((struct run *)(record + 1))[i] = run;
            for (int64_t j = 0; j < run_bytes(&run); j++)
                payload[size++] = logged[run_offset_of(&run, j)] = byte_at(run_offset_of(&run, j));
        }
        record_seal(record, payload, size, segment_generation(id), at);
        at += record_size(record->runs, size);
    }
    return at;
}

/* Returns whether every window could be painted. */
static bool read_back(struct batch *batch, char *drained)
{
    static struct window window;
    struct error error;
    int more;
    while ((more = batch_next_window(batch, &window, &error)) > 0) {
        for (struct range extent = {0}; window_next(&window, extent.end, &extent);) {
            require(extent.end <= TARGET_SIZE);
            for (int64_t at = extent.start; at < extent.end; at++)
                require((drained[at] = *window_bytes(&window, at)) == byte_at(at));
        }
    }
    return more == 0;
}

static bool is_lost(const struct progress *progress, int64_t offset)
{
    for (uint32_t i = 0; i < progress->lost_count; i++)
        if (offset >= progress->lost[i].start && offset < progress->lost[i].end)
            return true;
    return false;
}

static void damage_and_drain(struct input *input)
{
    static struct board board;
    static int fd = -1;
    char logged[TARGET_SIZE] = {0}, drained[TARGET_SIZE] = {0};
    int64_t tail = write_segment(input, logged);
    take_edits(input, segment, (size_t)tail);
    int64_t cut = take_number(input, 2), length = MAX(0, tail - cut);
    if (fd < 0)
        fd = open(segment_name(id).text, O_RDWR | O_CREAT, 0600);
    require(sys_write_at(fd, segment, (size_t)length, 0) == 0 && ftruncate(fd, length) == 0);

    board.slot[0].tail = log_position(id.sequence, tail);
    board.slot[0].high = TARGET_SIZE;
    struct progress *progress = calloc(1, progress_size(1));
    require(progress);
    progress->slots = 1;
    struct batch_request request = {.logs = AT_FDCWD,
                                    .store = -1,
                                    .entry = id.entry,
                                    .board = &board,
                                    .domain_size = MIB,
                                    .limit = MOST_RECORDS,
                                    .enough = MIB,
                                    .window_size = WINDOW_SIZE,
                                    .verify_first = take_number(input, 1) % 2};
    struct batch batch;
    struct error error;
    if (batch_collect(&batch, &request, progress, &error) < 0) {
        require(error.code == EPROTONOSUPPORT);
    } else {
        require(batch.complete && progress->position[0] == board.slot[0].tail);
        bool painted = read_back(&batch, drained);
        require(painted || !request.verify_first);
        for (int64_t at = 0; painted && at < TARGET_SIZE; at++)
            require(drained[at] == logged[at] || (logged[at] && is_lost(progress, at)));
    }
    batch_free(&batch);
    free(progress);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    int64_t kind = take_number(&input, 1) % 4;
    if (kind == 0)
        forge(&input);
    else if (kind == 1)
        parse_name(&input);
    else
        damage_and_drain(&input);
    return 0;
}
