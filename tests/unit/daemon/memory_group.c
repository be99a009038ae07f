#include "daemon/spool/memory_group.h"

#include "common/base/sys.h"
#include "tests/unit/support.h"

static void put(const char *directory, const char *name, const char *text)
{
    char path[PATH_MAX];
    assert_int_equal(sys_make_directories(directory, 0700), 0);
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "we");
    require(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static struct memory_group find(const char *own)
{
    struct memory_group group;
    put(".", "own", own);
    memory_group_find("own", "mount", &group);
    return group;
}

static void version_2_takes_the_tightest_ancestor_and_leaves_out_the_cache(void **state)
{
    (void)state;
    put("mount/job/step/task", "memory.max", "max\n");
    put("mount/job/step", "memory.max", "1000\n");
    put("mount/job", "memory.max", "1000\n");
    put("mount/job", "memory.current", "900\n");
    put("mount/job", "memory.stat", "file 700\nshmem 200\ninactive_file 400\nactive_file 100\n");
    struct memory_group group = find("0::/job/step/task\n");
    assert_int_equal(group.limit, 1000);
    assert_int_equal(memory_group_room(&group), 600);
    put("mount/job/step/task", "memory.high", "800\n");
    assert_int_equal(find("0::/job/step/task\n").limit, 800);
}

static void version_1_in_a_container_has_its_limit_at_the_mount(void **state)
{
    (void)state;
    put("mount/memory", "memory.limit_in_bytes", "1000\n");
    put("mount/memory", "memory.usage_in_bytes", "900\n");
    put("mount/memory", "memory.stat",
        "active_file 1\ntotal_active_file 30\ntotal_inactive_file 20\n");
    struct memory_group group = find("5:cpu:/\n4:memory:/not/mounted\n0::/\n");
    assert_int_equal(memory_group_room(&group), 150);
}

static void no_limit_is_endless_room(void **state)
{
    (void)state;
    put("mount/job", "memory.max", "max\n");
    struct memory_group group = find("0::/job\nnonsense\n");
    assert_int_equal(memory_group_room(&group), INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(version_2_takes_the_tightest_ancestor_and_leaves_out_the_cache),
        scratch_test(version_1_in_a_container_has_its_limit_at_the_mount),
        scratch_test(no_limit_is_endless_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
