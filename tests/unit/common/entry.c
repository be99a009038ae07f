#include "common/format/entry.h"
#include "tests/unit/support.h"

#include <errno.h>

static struct error error;

static int check_sealed(struct identity identity)
{
    identity_seal(&identity);
    return identity_check(&identity, &error);
}

static void an_identity_is_checked_for_damage_and_for_sense(void **state)
{
    (void)state;
    const struct identity good = {.id = 1,
                                  .open_id = 2,
                                  .nodes = 2,
                                  .node = 1,
                                  .timeout_ms = 1,
                                  .domain_size = 1,
                                  .path = "/a"};
    struct identity identity = {0};
    assert_fails(identity_check(&identity, &error), ENODATA);
    assert_int_equal(check_sealed(good), 0);

    identity = good;
    identity_seal(&identity);
    identity.inode++;
    assert_fails(identity_check(&identity, &error), EBADMSG);
    identity.stamp.version++;
    assert_fails(identity_check(&identity, &error), EPROTONOSUPPORT);

    struct identity bad[] = {good, good, good, good};
    bad[0].node = 2;
    bad[1].domain_size = 0;
    bad[2].path[0] = 'a';
    memset(bad[3].path, '/', sizeof bad[3].path);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(check_sealed(bad[i]), EBADMSG);
}

static void any_flipped_bit_of_a_progress_record_is_noticed(void **state)
{
    (void)state;
    struct progress *progress = calloc(1, ENTRY_PROGRESS_ROOM);
    require(progress);
    assert_int_equal(progress_check(progress), STAMP_BLANK);
    progress->slots = 3;
    progress_seal(progress);
    assert_int_equal(progress_check(progress), STAMP_VALID);
    for (size_t bit = 0; bit < 8 * progress_size(3); bit++) {
        flip_bit(progress, bit);
        assert_int_not_equal(progress_check(progress), STAMP_VALID);
        flip_bit(progress, bit);
    }
    progress->lost[progress->lost_count++] = (struct range){INT64_MIN, 0};
    progress_seal(progress);
    assert_int_equal(progress_check(progress), STAMP_DAMAGED);
    free(progress);
}

static void lost_ranges_stay_sorted_and_cover_all_that_was_lost(void **state)
{
    (void)state;
    enum { SIZE = 4000 };
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct progress progress = {0};
        bool model[SIZE] = {0}, reported[SIZE] = {0};
        for (uint64_t added = 0; added <= round; added++) {
            int64_t start = random_below(&seed, SIZE - 20), length = 1 + random_below(&seed, 20);
            progress_add_lost(&progress, (struct range){start, start + length});
            memset(model + start, true, (size_t)length);
        }
        assert_true(progress.flags & PROGRESS_LOST);
        assert_in_range(progress.lost_count, 1, ENTRY_MAX_LOST);
        for (uint32_t i = 0; i < progress.lost_count; i++) {
            struct range range = progress.lost[i];
            assert_true(i == 0 || range.start > progress.lost[i - 1].end);
            memset(reported + range.start, true, (size_t)(range.end - range.start));
        }
        for (int at = 0; at < SIZE; at++)
            assert_true(round < ENTRY_MAX_LOST ? reported[at] == model[at]
                                               : reported[at] >= model[at]);
    }
}

static void only_undrained_logs_hold_an_access_back(void **state)
{
    (void)state;
    static struct board board = {.slots = 2};
    struct slot *slot = &board.slot[1];
    slot->low = 100;
    slot->high = 200;
    slot->tail = 64;
    assert_true(board_overlaps(&board, (struct range){199, 300}));
    assert_false(board_overlaps(&board, (struct range){200, 300}));
    assert_false(board_overlaps(&board, (struct range){150, 150}));
    assert_false(board_overlaps(&board, (struct range){0, 100}));
    assert_int_equal(board_pending_end(&board), 200);
    slot->drained = 64;
    board.slots = UINT32_MAX;
    assert_false(board_overlaps(&board, (struct range){0, 300}));
    assert_int_equal(board_pending_end(&board), 0);
}

static void a_write_during_a_look_at_the_mtime_stays_unexplained(void **state)
{
    (void)state;
    static struct board board;
    board_note_change(&board, CHANGE_GOES_ON);
    uint64_t touches = board.touches;
    board_note_change(&board, CHANGE_GOES_ON);
    board_explain(&board, touches, 20);
    assert_true(board_unexplained_ns(&board) > 0);
    board_explain(&board, board.touches, 10);
    assert_int_equal(board_unexplained_ns(&board), 0);
    assert_int_equal(board.mtime_ns, 20);
}

static void a_board_is_shared_and_never_mapped_from_a_short_file(void **state)
{
    (void)state;
    int fd = open("entry", O_RDWR | O_CREAT, 0600);
    assert_int_equal(ftruncate(fd, ENTRY_SIZE - 1), 0);
    assert_null(board_map(fd, &error));
    assert_int_equal(ftruncate(fd, ENTRY_SIZE), 0);
    struct board *first = board_map(fd, &error), *second = board_map(fd, &error);
    require(first && second);
    first->slot[ENTRY_MAX_SLOTS - 1].tail = 9;
    assert_int_equal(second->slot[ENTRY_MAX_SLOTS - 1].tail, 9);
    board_unmap(first);
    board_unmap(second);
    close(fd);
}

static void an_mtime_that_was_read_within_a_change_does_not_explain_it(void **state)
{
    (void)state;
    static struct board board;
    board_note_change(&board, CHANGE_BEGINS);
    board_note_change(&board, CHANGE_BEGINS);
    board_note_change(&board, CHANGE_ENDS);
    board_explain(&board, board.touches, 5);
    assert_int_equal(board.mtime_ns, 5);
    assert_true(board_unexplained_ns(&board) > 0);
    board_note_change(&board, CHANGE_ENDS);
    board_explain(&board, board.touches, 6);
    assert_int_equal(board_unexplained_ns(&board), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(an_identity_is_checked_for_damage_and_for_sense),
        scratch_test(any_flipped_bit_of_a_progress_record_is_noticed),
        scratch_test(lost_ranges_stay_sorted_and_cover_all_that_was_lost),
        scratch_test(only_undrained_logs_hold_an_access_back),
        scratch_test(a_write_during_a_look_at_the_mtime_stays_unexplained),
        scratch_test(a_board_is_shared_and_never_mapped_from_a_short_file),
        cmocka_unit_test(an_mtime_that_was_read_within_a_change_does_not_explain_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
