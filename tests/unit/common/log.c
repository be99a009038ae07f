#include "common/format/log.h"
#include "tests/unit/support.h"

enum { GENERATION = 77, OFFSET = 128, PAYLOAD = 11 };

struct sample {
    struct record record;
    struct run runs[2];
    char payload[PAYLOAD];
};

static struct sample sealed(struct run second)
{
    struct sample sample = {{.runs = 2, .order = 3}, {{0, 5, 0, 1}, second}, "0123456789"};
    record_seal(&sample.record, sample.payload, PAYLOAD, GENERATION, OFFSET);
    return sample;
}

static const struct run good = {5 * GIB, 2, 8, 3};

static bool passes(const struct sample *sample)
{
    return record_check_head(&sample->record, sizeof *sample, GENERATION, OFFSET) == PAYLOAD &&
           record_check_payload(&sample->record, sample->payload, PAYLOAD);
}

static void any_flipped_bit_of_a_record_is_noticed(void **state)
{
    (void)state;
    struct sample sample = sealed(good);
    assert_true(passes(&sample));
    for (size_t bit = 0; bit < 8 * (offsetof(struct sample, payload) + PAYLOAD); bit++) {
        flip_bit(&sample, bit);
        assert_false(passes(&sample));
        flip_bit(&sample, bit);
    }
}

static void a_record_is_valid_only_whole_and_in_its_own_place(void **state)
{
    (void)state;
    struct sample sample = sealed(good);
    int64_t head = record_head_size(2);
    assert_int_equal(record_check_head(&sample.record, head, GENERATION, OFFSET), PAYLOAD);
    assert_int_equal(record_check_head(&sample.record, head - 1, GENERATION, OFFSET), -1);
    assert_int_equal(record_check_head(&sample.record, head, GENERATION + 1, OFFSET), -1);
    assert_int_equal(record_check_head(&sample.record, head, GENERATION, OFFSET + LOG_ALIGN), -1);
    assert_int_equal(record_check_head(&(struct record){0}, head, GENERATION, OFFSET), -1);
}

static void impossible_runs_are_refused_even_with_a_right_checksum(void **state)
{
    (void)state;
    const struct run bad[] = {
        {-1, 6, 0, 1}, {0, 3, 2, 2}, {INT64_MAX, 6, 0, 1}, {0, RECORD_MAX_PAYLOAD - 4, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct sample sample = sealed(bad[i]);
        assert_int_equal(record_check_head(&sample.record, sizeof sample, GENERATION, OFFSET), -1);
    }
}

static void each_use_of_a_segment_has_its_own_name_and_generation(void **state)
{
    (void)state;
    const struct segment_id ids[] = {
        {1, 0, 0}, {2, 0, 0}, {1, 1, 0}, {1, 0, 1}, {UINT64_MAX, 1023, UINT32_MAX}};
    struct segment_id parsed;
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_true(segment_parse_name(segment_name(ids[i]).text, &parsed));
        assert_memory_equal(&parsed, &ids[i], sizeof parsed);
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(segment_generation(ids[i]), segment_generation(ids[j]));
    }
    const char *bad[] = {
        "", "..", "1.0.0", "0000000000000001.0", "0000000000000001.0.0~", "0000000000000001.00.0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(segment_parse_name(bad[i], &parsed));
}

static void a_segment_header_tells_blank_from_damaged_from_newer(void **state)
{
    (void)state;
    struct segment_header header = {0};
    assert_int_equal(segment_header_check(&header), STAMP_BLANK);
    segment_header_init(&header, (struct segment_id){1, 2, 3});
    assert_int_equal(segment_header_check(&header), STAMP_VALID);
    header.id.slot++;
    assert_int_equal(segment_header_check(&header), STAMP_DAMAGED);
    header.stamp.version++;
    assert_int_equal(segment_header_check(&header), STAMP_UNKNOWN_VERSION);
}

static void positions_order_by_segment_and_then_offset(void **state)
{
    (void)state;
    uint64_t position = log_position(6, SEGMENT_LARGEST);
    assert_true(log_sequence(position) == 6 && log_offset(position) == SEGMENT_LARGEST);
    assert_true(position < log_position(7, 0));
    assert_int_equal(record_size(1, 1), 2 * LOG_ALIGN);
    assert_int_equal(record_size(0, 0), LOG_ALIGN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_flipped_bit_of_a_record_is_noticed),
        cmocka_unit_test(a_record_is_valid_only_whole_and_in_its_own_place),
        cmocka_unit_test(impossible_runs_are_refused_even_with_a_right_checksum),
        cmocka_unit_test(each_use_of_a_segment_has_its_own_name_and_generation),
        cmocka_unit_test(a_segment_header_tells_blank_from_damaged_from_newer),
        cmocka_unit_test(positions_order_by_segment_and_then_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
