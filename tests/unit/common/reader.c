/* Logs are made by hand here, and the test plays the daemon. */
#include "common/stage/reader.h"
#include "common/base/sys.h"
#include "common/ipc/folder.h"
#include "common/stage/record_index.h"
#include "common/stage/segments.h"
#include "tests/unit/support.h"

#include <sys/stat.h>

enum { ENTRY = 7, SLOTS = 6, SIZE = 40000, SEGMENT = 64 * 1024 };

static struct board board;
static struct link attached = {.client.folder = ".", .entry = ENTRY, .board = &board};
static struct reader *reader;
static char target[SIZE], truth[SIZE], got[SIZE];
static struct wanted wanted;

static int begin(void **state)
{
    memset(&board, 0, sizeof board);
    board.slots = SLOTS;
    memset(target, 0, SIZE);
    memset(truth, 0, SIZE);
    reader = reader_new(&attached);
    return scratch_enter(state) || mkdir(FOLDER_LOGS, 0700) || mkdir(FOLDER_FILES, 0700);
}

static int end(void **state)
{
    reader_free(reader);
    return scratch_leave(state);
}

static void store(const char *directory, const char *name, const void *bytes, int64_t size,
                  int64_t offset)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/%s", directory, name);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    require(fd >= 0 && sys_write_at(fd, bytes, (size_t)size, offset) == 0 && close(fd) == 0);
}

/* With no runs it ends the segment. */
static void append(uint32_t number, const struct run *runs, uint32_t count)
{
    static _Alignas(struct record) char buffer[4 * SIZE];
    struct slot *slot = &board.slot[number];
    struct segment_id id = {ENTRY, number, log_sequence(slot->tail)};
    struct record *record = (void *)buffer;
    *record = (struct record){.runs = count, .order = ++board.order};
    char *payload = buffer + record_head_size(count);
    int64_t size = 0, offset = MAX(log_offset(slot->tail), SEGMENT_HEADER_SIZE);
    if (slot->tail == slot->drained) {
        slot->low = INT64_MAX;
        slot->high = 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        memcpy(buffer + record_head_size(i), &runs[i], sizeof *runs);
        for (int64_t at = 0; at < run_bytes(&runs[i]); at++)
            truth[run_offset_of(&runs[i], at)] = payload[size++] = (char)(board.order * 31 + at);
        slot->low = MIN(slot->low, runs[i].start);
        slot->high = MAX(slot->high, run_end(&runs[i]));
    }
    record_seal(record, payload, size, segment_generation(id), offset);
    store(FOLDER_LOGS, segment_name(id).text, buffer, record_size(count, size), offset);
    slot->tail = count ? log_position(id.sequence, offset + record_size(count, size))
                       : log_position(id.sequence + 1, 0);
}

static void append_range(uint32_t number, int64_t start, int64_t end)
{
    struct run run = run_of_range(start, end);
    append(number, &run, 1);
}

/* All of a drain but its last step. */
static void record_progress(void)
{
    static uint64_t serial;
    struct progress *progress = calloc(1, ENTRY_PROGRESS_ROOM);
    require(progress);
    memcpy(target, truth, SIZE);
    progress->slots = SLOTS;
    for (int i = 0; i < SLOTS; i++)
        progress->position[i] = board.slot[i].tail;
    progress_seal(progress);
    store(FOLDER_FILES, entry_name(ENTRY).text, progress, ENTRY_PROGRESS_ROOM,
          entry_progress_at(++serial % 2));
    free(progress);
}

static void drain(void)
{
    record_progress();
    for (int i = 0; i < SLOTS; i++)
        board.slot[i].drained = board.slot[i].tail;
}

static bool plan(struct run run)
{
    wanted_start(&wanted, (struct range){run.start, run_end(&run)});
    wanted_add(&wanted, &run);
    return reader_plan(reader, &wanted);
}

static bool paint(void)
{
    memset(got, 0x55, SIZE);
    for (struct range next = {0, wanted.range.start};
         (next = wanted_next(&wanted, next.end, 100)).end > 0;)
        memcpy(got + next.start, target + next.start, (size_t)(next.end - next.start));
    return reader_paint(reader, wanted.range, got + wanted.range.start);
}

static void assert_reads(struct run run)
{
    assert_true(plan(run) && paint());
    for (int64_t at = 0; at < run_bytes(&run); at++)
        require(got[run_offset_of(&run, at)] == truth[run_offset_of(&run, at)]);
}

static struct run random_run(uint64_t *dice)
{
    int64_t start = random_below(dice, SIZE), room = 1 + random_below(dice, SIZE - start);
    int64_t longest = 1 << random_below(dice, 14);
    int64_t length = 1 + random_below(dice, MIN(room, longest));
    int64_t stride = length + 1 + random_below(dice, 2000);
    int64_t count = random_below(dice, 2) ? 1 : 1 + (room - length) / stride;
    return (struct run){start, length, count > 1 ? stride : 0, count};
}

static void any_read_gets_the_newest_bytes_of_all_logs_and_the_target(void **state)
{
    (void)state;
    uint64_t dice = 1;
    for (int step = 0; step < 3000; step++) {
        uint32_t slot = (uint32_t)random_below(&dice, SLOTS);
        struct run runs[] = {random_run(&dice), random_run(&dice), random_run(&dice)};
        append(slot, runs, random_below(&dice, 3) ? 1 : 3);
        if (log_offset(board.slot[slot].tail) > SEGMENT)
            append(slot, NULL, 0);
        if (random_below(&dice, step < 2000 ? 15 : 700) == 0)
            drain();
        if (random_below(&dice, 3) == 0)
            assert_reads(random_run(&dice));
    }
}

static void the_target_is_asked_only_for_what_the_logs_lack(void **state)
{
    (void)state;
    append_range(0, 100, 5000);
    append_range(1, 5010, 9000);
    assert_true(plan(run_of_range(200, 8000)));
    struct range rest = wanted_next(&wanted, 200, 0);
    assert_true(wanted.count == 10 && rest.start == 5000 && rest.end == 5010);
}

static void positions_that_are_half_published_are_not_trusted(void **state)
{
    (void)state;
    append_range(1, 0, 100);
    append_range(0, 0, 100);
    record_progress();
    board.slot[0].drained = board.slot[0].tail;
    assert_false(plan(run_of_range(0, 100)));
    assert_true(reader_was_overtaken(reader));
    board.slot[1].drained = board.slot[1].tail;
    assert_reads(run_of_range(0, 100));
}

static void a_segment_that_is_used_again_under_a_read_has_it_begin_again(void **state)
{
    (void)state;
    struct segment_name name = segment_name((struct segment_id){ENTRY, 0, 0});
    append_range(0, 0, 1000);
    assert_true(plan(run_of_range(0, 1000)));
    drain();
    store(FOLDER_LOGS, name.text, "another file's", 14, 500);
    assert_false(paint());
    assert_true(reader_was_overtaken(reader));
    assert_reads(run_of_range(0, 1000));
}

static void damage_anywhere_in_a_record_fails_a_read_of_any_part_of_it(void **state)
{
    (void)state;
    for (uint32_t slot = 0; slot < 2; slot++) {
        append_range(slot, 0, 1000);
        store(FOLDER_LOGS, segment_name((struct segment_id){ENTRY, slot, 0}).text, "bad", 3,
              slot ? SEGMENT_HEADER_SIZE + 16 : 900);
        assert_false(plan(run_of_range(0, 10)) && paint());
        assert_false(plan(run_of_range(0, 1000)) && paint());
        assert_false(reader_was_overtaken(reader));
    }
}

/* Damage shows which records are read. */
static void a_read_leaves_alone_what_is_elsewhere_in_its_gaps_or_overwritten(void **state)
{
    (void)state;
    append_range(0, 0, 1000);
    append_range(1, 2000, 3000);
    append(2, &(struct run){100, 100, 200, 5}, 1);
    append(3, &(struct run){0, 100, 200, 5}, 1);
    for (uint32_t slot = 0; slot < 3; slot++)
        store(FOLDER_LOGS, segment_name((struct segment_id){ENTRY, slot, 0}).text, "bad", 3, 300);
    assert_reads((struct run){0, 100, 200, 5});
}

static void the_index_is_bounded_and_reuses_the_room_of_drained_records(void **state)
{
    (void)state;
    struct record_index index = {0};
    struct known_record record = {.bounds = {0, 64}};
    uint64_t drained = 0;
    while (record_index_add(&index, record, &drained))
        record = (struct known_record){.bounds = {record.bounds.end, record.bounds.end + 64},
                                       .position = record.position + 1};
    assert_int_equal(record.position, RECORD_INDEX_MOST);
    drained = RECORD_INDEX_MOST - 2;
    assert_true(record_index_add(&index, record, &drained));
    assert_int_equal(index.count, 3);
    record_index_search(&index, (struct range){record.bounds.start - 1, record.bounds.end},
                        &drained);
    assert_int_equal(index.found_count, 2);
    record_index_free(&index);
}

#define reader_test(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        reader_test(any_read_gets_the_newest_bytes_of_all_logs_and_the_target),
        reader_test(the_target_is_asked_only_for_what_the_logs_lack),
        reader_test(positions_that_are_half_published_are_not_trusted),
        reader_test(a_segment_that_is_used_again_under_a_read_has_it_begin_again),
        reader_test(damage_anywhere_in_a_record_fails_a_read_of_any_part_of_it),
        reader_test(a_read_leaves_alone_what_is_elsewhere_in_its_gaps_or_overwritten),
        cmocka_unit_test(the_index_is_bounded_and_reuses_the_room_of_drained_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
