#include "daemon/work/window.h"
#include "tests/unit/support.h"

enum { SPAN = 3000 };

static struct window window;

/* `model` has the window's last SPAN bytes, with 0 where nothing was painted. */
static void assert_matches(const char *model, int64_t base)
{
    struct range extent = {0};
    int64_t at = 0;
    while (window_next(&window, extent.end, &extent)) {
        while (at < SPAN && !model[at])
            at++;
        assert_int_equal(extent.start, base + at);
        for (; at < SPAN && model[at]; at++)
            assert_int_equal(*window_bytes(&window, base + at), model[at]);
        assert_int_equal(extent.end, base + at);
    }
    for (; at < SPAN; at++)
        assert_int_equal(model[at], 0);
}

static void paint_at_random(char *model, int64_t base, uint64_t *seed)
{
    int64_t length = 1 + random_below(seed, random_below(seed, 2) ? 4 : 200);
    int64_t count = 1 + random_below(seed, 6);
    struct run run = {0, length, count > 1 ? length + random_below(seed, 70) : 0, count};
    int64_t last_start = SPAN - run_end(&run);
    int64_t start = random_below(seed, SPAN);
    run.start = base + MIN(start, last_start);
    char bytes[SPAN];
    for (int64_t i = 0; i < run_bytes(&run); i++) {
        bytes[i] = (char)(1 + random_below(seed, 127));
        model[run.start - base + i / length * run.stride + i % length] = bytes[i];
    }
    if (count == 1)
        memcpy(window_claim(&window, run.start, length), bytes, (size_t)length);
    else
        window_paint(&window, &run, bytes);
}

static void the_newest_byte_wins_and_extents_are_sorted_and_merged(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t seed = round;
        int64_t start = random_below(&seed, 1000 * GIB);
        int64_t size = round % 3 == 0 ? WINDOW_SIZE : SPAN + random_below(&seed, 100);
        char model[SPAN] = {0};
        window_reset(&window, (struct range){start, start + size});
        for (int64_t paints = random_below(&seed, 30); paints > 0; paints--)
            paint_at_random(model, start + size - SPAN, &seed);
        assert_matches(model, start + size - SPAN);
    }
}

static void erased_bytes_are_gone_until_they_are_painted_again(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t seed = round;
        int64_t base = SPAN + random_below(&seed, 1000);
        char model[SPAN] = {0};
        window_reset(&window, (struct range){base, base + SPAN});
        for (int64_t steps = random_below(&seed, 12); steps > 0; steps--) {
            int64_t start = random_below(&seed, 2 * SPAN) - SPAN / 2;
            int64_t end = start + 1 + random_below(&seed, SPAN);
            paint_at_random(model, base, &seed);
            if (random_below(&seed, 2))
                continue;
            window_erase(&window, (struct range){base + start, base + end});
            for (int64_t at = MAX(start, 0); at < MIN(end, SPAN); at++)
                model[at] = 0;
        }
        assert_matches(model, base);
        if (window.painted.start < window.painted.end)
            assert_true(model[window.painted.start - base] && model[window.painted.end - 1 - base]);
    }
}

static void a_full_window_is_one_extent(void **state)
{
    (void)state;
    struct range extent;
    window_reset(&window, window_bounds(0, MIB, WINDOW_SIZE));
    window_claim(&window, 0, WINDOW_SIZE);
    assert_true(window_next(&window, 5, &extent));
    assert_true(extent.start == 5 && extent.end == WINDOW_SIZE);
    assert_false(window_next(&window, WINDOW_SIZE, &extent));
}

static void windows_tile_the_file_along_its_domains(void **state)
{
    (void)state;
    const int64_t domains[] = {1, 47008, MIB, 3 * MIB, WINDOW_SIZE, 5 * MIB + 1, GIB};
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        int64_t domain = domains[i];
        for (int64_t at = 0; at < 3 * GIB;) {
            struct range bounds = window_bounds(at, domain, WINDOW_SIZE);
            assert_int_equal(bounds.start, at);
            assert_in_range(bounds.end - at, 1, WINDOW_SIZE);
            assert_int_equal(window_bounds(bounds.end - 1, domain, WINDOW_SIZE).start, at);
            assert_true(at / domain == (bounds.end - 1) / domain ||
                        (at % domain == 0 && bounds.end % domain == 0));
            at = bounds.end;
        }
        assert_int_equal(window_bounds(INT64_MAX - 1, domain, WINDOW_SIZE).end, INT64_MAX);
    }
}

static void more_workers_share_the_same_memory(void **state)
{
    (void)state;
    assert_int_equal(window_size_for(1), WINDOW_SIZE);
    assert_int_equal(window_size_for(4), WINDOW_SIZE);
    assert_int_equal(window_size_for(5), 2 * MIB);
    assert_int_equal(window_size_for(64), MIB / 4);
    struct range bounds = window_bounds(MIB + 300000, MIB, window_size_for(64));
    assert_true(bounds.start == MIB + MIB / 4 && bounds.end == MIB + MIB / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_byte_wins_and_extents_are_sorted_and_merged),
        cmocka_unit_test(erased_bytes_are_gone_until_they_are_painted_again),
        cmocka_unit_test(a_full_window_is_one_extent),
        cmocka_unit_test(windows_tile_the_file_along_its_domains),
        cmocka_unit_test(more_workers_share_the_same_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
