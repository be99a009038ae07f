/* Which cached pages a rank of node 0 drops before a read. */
#include "interpose/order/refresh_rule.h"
#include "tests/unit/support.h"

static const struct filesystem coherent = {0}, caching = {.stale = STALE_PAGES},
                               nfs = {.stale = STALE_PAGES, .writes_whole_pages = true};
static const struct range small = {10, 20};

struct reader {
    const struct filesystem *filesystem;
    struct pending_map *map;
    uint64_t calls, refreshed;
};

static int64_t dropped(struct reader *reader, struct range read)
{
    struct range range =
        refresh_rule(reader->filesystem, reader->map, reader->calls, &reader->refreshed, read);
    return range.end - range.start;
}

static void a_caching_mount_drops_once_for_each_write_or_drain_that_it_learns_of(void **state)
{
    (void)state;
    struct pending_map map;
    struct reader reader = {.filesystem = &caching, .map = &map};
    pending_init(&map, 0, 2, (struct domains){4096, 1});
    assert_int_equal(dropped(&reader, WHOLE_FILE), 0);

    pending_add(&map, SIDE_ABOVE, run_of_range(100, 200), ++reader.calls);
    assert_int_equal(dropped(&reader, small), INT64_MAX);
    assert_int_equal(dropped(&reader, small), 0);
    assert_int_equal(dropped(&reader, WHOLE_FILE), INT64_MAX);

    pending_mark_all(&map, 1);
    assert_int_equal(dropped(&reader, small), INT64_MAX);
    pending_mark_all(&map, 1);
    assert_int_equal(dropped(&reader, WHOLE_FILE), 0);
}

static void nfs_and_a_handle_without_a_map_drop_what_they_read_every_time(void **state)
{
    (void)state;
    struct pending_map map = {.empty = true};
    assert_int_equal(dropped(&(struct reader){&nfs, &map, 0, 0}, small), 10);
    assert_int_equal(dropped(&(struct reader){&caching, NULL, 0, 0}, small), 10);
    assert_int_equal(dropped(&(struct reader){&coherent, NULL, 0, 0}, small), 0);
    assert_int_equal(dropped(&(struct reader){&coherent, &map, 1, 0}, small), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_caching_mount_drops_once_for_each_write_or_drain_that_it_learns_of),
        cmocka_unit_test(nfs_and_a_handle_without_a_map_drop_what_they_read_every_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
