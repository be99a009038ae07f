#include "daemon/file/lifetime.h"
#include "common/format/drain_flags.h"
#include "common/ipc/folder.h"
#include "daemon/file/adopt.h"
#include "daemon/file/handles.h"
#include "daemon/file/schedule.h"
#include "tests/unit/support.h"

static struct error error;

/* As much of a daemon as it takes to hold files. Its loop never runs. */
static void start_daemon(struct file_set *set)
{
    static struct control control;
    *set = (struct file_set){.loop = uv_default_loop(), .control = &control, .most_files = 1};
    schedule_init(set);
    int folder = folder_open("spool/mine", true, &error);
    require(folder >= 0 && spool_open(&set->spool, folder, &error) == 0);
    assert_int_equal(adopt_spool(set, "spool/mine", &error), 0);
}

static void a_file_and_its_drain_setting_pass_to_the_next_daemon(void **state)
{
    (void)state;
    static struct file_set first, second;
    struct message attach = {
        .flags = FLAG_KEEP | FLAG_EARLY | drain_flags(DRAIN_DIRECT),
        .attach = {.open_id = 1, .timeout_ms = 1, .domain_size = 1, .nodes = 1},
        .text = "/out"};
    start_daemon(&first);
    struct file *file = lifetime_create(&first, &attach, &error);
    require(file);
    uint32_t slot;
    int rank = handles_add(file, &slot, &error);
    assert_int_equal(file->state, FILE_OPEN);

    start_daemon(&second);
    file = file_find(&second, file->store.identity.id);
    require(file);
    assert_int_equal(file->store.identity.flags, ENTRY_KEEP | drain_flags(DRAIN_DIRECT));
    assert_true(handles_end_dead(file));
    assert_int_equal(file->state, FILE_OPEN);
    assert_int_equal(close(rank), 0);
    assert_false(handles_end_dead(file));
    assert_int_equal(file->state, FILE_DRAINING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_and_its_drain_setting_pass_to_the_next_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
