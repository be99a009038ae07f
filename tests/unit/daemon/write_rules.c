#include "daemon/work/write_rules.h"
#include "daemon/work/proof.h"
#include "daemon/work/way_trial.h"
#include "tests/unit/support.h"

enum {
    TMPFS = 0x01021994,
    EXT4 = 0xef53,
    NFS = 0x6969,
    LUSTRE = 0x0bd00bd0,
    FUSE = 0x65735546,
    UNKNOWN = 1
};

static const struct range ragged = {1000, MIB + 1000};

static struct write_rules rules_for(uint32_t magic, enum drain_mode mode)
{
    return (struct write_rules){.filesystem = filesystem_find(magic, "fuse.glusterfs"),
                                .mode = mode,
                                .page_size = 4096,
                                .readable = true};
}

/* A letter for each part: b(uffered), d(irect) or s(ync), in upper case if it must be checked. */
static const char *plan(struct write_rules rules, struct range extent, bool fragmented)
{
    static char letters[4];
    size_t count = 0;
    while (extent.start < extent.end) {
        struct write_part part = write_rules_first_part(&rules, extent, fragmented);
        require(count < 3 && part.range.start == extent.start && part.range.end > extent.start &&
                part.range.end <= extent.end);
        letters[count++] = (part.must_check ? "BDS" : "bds")[part.way];
        extent.start = part.range.end;
    }
    letters[count] = '\0';
    return letters;
}

static void each_mode_keeps_a_proof_on_each_file_system(void **state)
{
    (void)state;
    const struct {
        uint32_t magic;
        const char *plans[4]; /* auto, buffered, direct, sync */
    } cases[] = {
        {EXT4, {"b", "b", "bdb", "s"}},     {NFS, {"sbs", "sbs", "sds", "s"}},
        {FUSE, {"BBB", "BBB", "BDB", "s"}}, {LUSTRE, {"BdB", "B", "BdB", "s"}},
        {UNKNOWN, {"s", "B", "BDB", "s"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (enum drain_mode mode = DRAIN_AUTO; mode <= DRAIN_SYNC; mode++)
            assert_string_equal(plan(rules_for(cases[i].magic, mode), ragged, false),
                                cases[i].plans[mode]);
}

static void scattered_pieces_are_buffered_unless_they_share_a_page_on_nfs(void **state)
{
    (void)state;
    assert_string_equal(plan(rules_for(UNKNOWN, DRAIN_AUTO), (struct range){10, 20}, true), "B");
    assert_string_equal(plan(rules_for(LUSTRE, DRAIN_AUTO), (struct range){0, 4096}, true), "B");
    struct write_rules nfs = rules_for(NFS, DRAIN_AUTO);
    assert_string_equal(plan(nfs, (struct range){10, 20}, true), "s");
    assert_string_equal(plan(nfs, (struct range){0, 4096}, true), "b");
    nfs.page_size = 65536;
    assert_string_equal(plan(nfs, (struct range){0, 4096}, true), "s");
}

static void what_cannot_be_checked_or_failed_its_check_is_written_synchronously(void **state)
{
    (void)state;
    struct write_rules rules = rules_for(UNKNOWN, DRAIN_BUFFERED);
    rules.readable = false;
    assert_string_equal(plan(rules, ragged, true), "s");
    rules.readable = rules.seeks_cause = true;
    assert_string_equal(plan(rules, ragged, true), "s");
}

static void the_flush_of_a_descriptor_that_a_rank_shares_is_no_proof(void **state)
{
    (void)state;
    struct write_rules rules = rules_for(EXT4, DRAIN_SYNC);
    rules.borrowed = true;
    assert_string_equal(plan(rules, ragged, false), "B");
    rules.borrowed_is_sync = true;
    assert_string_equal(plan(rules, ragged, false), "s");
}

static void no_coarser_grain_begins_at_the_trial_block(void **state)
{
    (void)state;
    for (int64_t start = 0; start < 64 * MIB; start += HOLE_GRAIN) {
        struct range block = proof_trial_block((struct range){start, start + MIB / 4});
        assert_true(block.start > start + HOLE_GRAIN && block.end <= start + MIB / 4);
        assert_int_equal(block.end - block.start, HOLE_GRAIN);
        for (int64_t bricks = 2; bricks <= 16; bricks++)
            assert_int_not_equal(block.start % (bricks * HOLE_GRAIN), 0);
    }
    struct range none = proof_trial_block((struct range){0, (int64_t)4 * HOLE_GRAIN});
    assert_int_equal(none.start, none.end);
}

static void a_proof_fails_for_a_hole_a_wrong_byte_and_a_short_file(void **state)
{
    (void)state;
    static struct window window;
    struct error error;
    window_reset(&window, (struct range){0, WINDOW_SIZE});
    memset(window_claim(&window, 0, MIB), 'x', MIB);
    struct expectation bytes = proof_expect_bytes(&window, window.painted);
    struct expectation hole = {.range = window.painted, .was_hole = true};
    struct proof_reader reader = {open("target", O_RDWR | O_CREAT, 0600), -1};
    require(reader.fd >= 0);

    assert_int_equal(pwrite(reader.fd, window.data, MIB - 1, 0), MIB - 1);
    assert_fails(proof_check(&reader, &hole, 1, &error), PROOF_FAILED);
    assert_fails(proof_check(&reader, &bytes, 1, &error), PROOF_FAILED);
    assert_int_equal(pwrite(reader.fd, "y", 1, MIB - 1), 1);
    assert_int_equal(proof_check(&reader, &hole, 1, &error), 0);
    assert_fails(proof_check(&reader, &bytes, 1, &error), PROOF_FAILED);
    assert_fails(proof_check_window(&reader, &window, &error), PROOF_FAILED);
    assert_int_equal(pwrite(reader.fd, "x", 1, MIB - 1), 1);
    assert_int_equal(proof_check(&reader, &bytes, 1, &error), 0);
    assert_int_equal(proof_check_window(&reader, &window, &error), 0);
    assert_int_equal(ftruncate(reader.fd, MIB / 2), 0);
    assert_int_equal(ftruncate(reader.fd, MIB), 0);
    if (proof_hole_at(reader.fd, MIB / 2).end > MIB / 2)
        assert_fails(proof_check(&reader, &hole, 1, &error), PROOF_FAILED);
    close(reader.fd);
}

static void on_fuse_buffered_writes_take_turns_in_slices(void **state)
{
    (void)state;
    struct write_rules fuse = rules_for(FUSE, DRAIN_AUTO), nfs = rules_for(NFS, DRAIN_AUTO),
                       local = rules_for(EXT4, DRAIN_AUTO);
    assert_int_equal(write_rules_slice(&fuse, WRITE_BUFFERED), 0);
    fuse.gives_way = true;
    assert_in_range(write_rules_slice(&fuse, WRITE_BUFFERED), 64 * KIB, MIB);
    assert_int_equal(write_rules_slice(&fuse, WRITE_BUFFERED) % HOLE_GRAIN, 0);
    assert_int_equal(write_rules_slice(&fuse, WRITE_SYNC), 0);
    assert_int_equal(write_rules_slice(&nfs, WRITE_BUFFERED), 0);
    assert_int_equal(write_rules_slice(&local, WRITE_BUFFERED), INT64_MAX);
}

static void only_what_glusterfs_buffers_keeps_its_order(void **state)
{
    (void)state;
    struct write_rules fuse = rules_for(FUSE, DRAIN_AUTO), sync = rules_for(FUSE, DRAIN_SYNC),
                       nfs = rules_for(NFS, DRAIN_AUTO);
    assert_true(write_rules_keeps_order(&fuse, false) && write_rules_keeps_order(&sync, true));
    assert_false(write_rules_keeps_order(&sync, false) || write_rules_keeps_order(&nfs, true));
}

static void only_writes_that_take_turns_limit_the_workers(void **state)
{
    (void)state;
    struct write_rules memory = rules_for(TMPFS, DRAIN_AUTO), local = rules_for(EXT4, DRAIN_AUTO),
                       direct = rules_for(EXT4, DRAIN_DIRECT), nfs = rules_for(NFS, DRAIN_AUTO);
    assert_int_equal(write_rules_most_workers(&memory), 1);
    assert_int_equal(write_rules_most_workers(&local), 2);
    assert_true(write_rules_most_workers(&direct) >= 64 && write_rules_most_workers(&nfs) >= 64);
}

static void a_drain_gives_way_to_a_rank_but_keeps_two_thirds_of_the_time(void **state)
{
    (void)state;
    const int64_t ms = 1000000, step = GIVE_WAY_MS * ms, start = 1000000 * ms;
    _Atomic int64_t paid = 0;
    assert_false(write_rules_gives_way(&paid, 0, start));
    assert_false(write_rules_gives_way(&paid, start - 100 * ms, start));
    assert_false(write_rules_gives_way(&paid, start + ms, start));
    int64_t paused = 0;
    for (int64_t now = start; now < start + 60000 * ms; now += step) {
        bool pauses = write_rules_gives_way(&paid, now, now);
        assert_true(pauses || now - start > 200 * ms);
        paused += pauses * step;
    }
    assert_in_range(paused / ms, 19000, 21000);
}

static void on_glusterfs_nodes_flush_one_at_a_time_and_each_has_turns(void **state)
{
    (void)state;
    struct write_rules rules = rules_for(FUSE, DRAIN_AUTO), lustre = rules_for(LUSTRE, DRAIN_AUTO);
    int turns[3] = {0};
    rules.nodes = lustre.nodes = 3;
    for (int64_t ms = 0; ms < 1000; ms++) {
        int flushing = 0;
        for (rules.node = 0; rules.node < 3; rules.node++) {
            bool flushes = write_rules_flush_turn(&rules, ms) != 0;
            flushing += flushes;
            turns[rules.node] += flushes;
        }
        assert_in_range(flushing, ms > 100, ms > 10);
        assert_int_equal(write_rules_flush_turn(&lustre, ms), 0);
    }
    assert_true(turns[0] && turns[1] && turns[2]);
}

/* Of 64 slices, how many are synchronous. The first buffered ones return at once. */
static int syncs_in_trial(int64_t buffered_ms, int64_t sync_ms)
{
    struct way_trial trial = {0};
    int syncs = 0;
    for (int i = 0; i < 64; i++) {
        bool sync = way_trial_syncs(&trial);
        syncs += sync;
        way_trial_note(&trial, TRIAL_SLICE, (sync ? sync_ms : i < 2 ? 0 : buffered_ms) * 1000000);
    }
    assert_int_equal(way_trial_is_over(&trial), !way_trial_syncs(&trial));
    return syncs;
}

static void synchronous_writes_stay_only_where_they_are_as_fast(void **state)
{
    (void)state;
    assert_int_equal(syncs_in_trial(1, 10), 0);
    assert_int_equal(syncs_in_trial(10, 20), 4);
    assert_int_equal(syncs_in_trial(10, 10), 58);
    struct write_rules rules = rules_for(FUSE, DRAIN_AUTO),
                       chosen = rules_for(FUSE, DRAIN_BUFFERED);
    assert_true(write_rules_tries_sync(&rules, WRITE_BUFFERED, MIB));
    assert_false(write_rules_tries_sync(&rules, WRITE_BUFFERED, 4 * KIB));
    assert_false(write_rules_tries_sync(&chosen, WRITE_BUFFERED, MIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mode_keeps_a_proof_on_each_file_system),
        cmocka_unit_test(scattered_pieces_are_buffered_unless_they_share_a_page_on_nfs),
        cmocka_unit_test(what_cannot_be_checked_or_failed_its_check_is_written_synchronously),
        cmocka_unit_test(the_flush_of_a_descriptor_that_a_rank_shares_is_no_proof),
        cmocka_unit_test(no_coarser_grain_begins_at_the_trial_block),
        cmocka_unit_test(on_fuse_buffered_writes_take_turns_in_slices),
        cmocka_unit_test(only_what_glusterfs_buffers_keeps_its_order),
        cmocka_unit_test(only_writes_that_take_turns_limit_the_workers),
        cmocka_unit_test(on_glusterfs_nodes_flush_one_at_a_time_and_each_has_turns),
        cmocka_unit_test(synchronous_writes_stay_only_where_they_are_as_fast),
        cmocka_unit_test(a_drain_gives_way_to_a_rank_but_keeps_two_thirds_of_the_time),
        scratch_test(a_proof_fails_for_a_hole_a_wrong_byte_and_a_short_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
