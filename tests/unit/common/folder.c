#include "common/ipc/folder.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>

static struct error error;

static int make_folder(void)
{
    int folder = folder_open("new/spool/mine", true, &error);
    require(folder >= 0);
    return folder;
}

static void one_spool_gives_one_absolute_folder(void **state)
{
    (void)state;
    char here[PATH_MAX], relative[PATH_MAX], absolute[PATH_MAX], spool[PATH_MAX] = "";
    require(getcwd(here, sizeof here) && text_format(spool, sizeof spool, "%s/ssd//", here));
    assert_int_equal(folder_path("ssd", relative, &error), 0);
    assert_int_equal(folder_path(spool, absolute, &error), 0);
    assert_string_equal(relative, absolute);
    text_format(spool, sizeof spool, "/ssd/spillway-%u-", geteuid());
    assert_contains(absolute, spool);
    memset(spool, 'x', sizeof spool - 1);
    assert_fails(folder_path(spool, absolute, &error), ENAMETOOLONG);
}

static void a_folder_is_made_only_on_request_and_is_private(void **state)
{
    (void)state;
    assert_fails(folder_open("new/spool/mine", false, &error), ENOENT);
    struct stat status;
    assert_int_equal(fstat(make_folder(), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
}

static void a_link_or_an_open_folder_is_refused(void **state)
{
    (void)state;
    close(make_folder());
    assert_int_equal(symlink("new/spool/mine", "link"), 0);
    assert_int_equal(folder_open("link", true, &error), -1);
    assert_int_equal(chmod("new/spool/mine", 0750), 0);
    assert_fails(folder_open("new/spool/mine", true, &error), EPERM);
}

static void another_users_folder_is_refused(void **state)
{
    (void)state;
    const char *foreign = "/";
    if (geteuid() == 0) {
        foreign = "theirs";
        require(mkdir(foreign, 0700) == 0 && chown(foreign, 65534, 65534) == 0);
    }
    assert_fails(folder_open(foreign, false, &error), EPERM);
    assert_contains(error.text, "another user");
}

static void a_served_folder_is_locked_against_cleaners(void **state)
{
    (void)state;
    int keeper = make_folder(), daemon = make_folder(), cleaner = make_folder();
    assert_true(folder_lock(keeper, FOLDER_KEEPER_LOCK) >= 0);
    assert_true(folder_lock(daemon, FOLDER_DAEMON_LOCK) >= 0);
    close(daemon);
    assert_int_equal(flock(cleaner, LOCK_EX | LOCK_NB), -1);
    assert_int_equal(errno, EWOULDBLOCK);
    close(keeper);
    assert_int_equal(flock(cleaner, LOCK_EX | LOCK_NB), 0);
}

static void a_lock_has_one_holder_and_names_it(void **state)
{
    (void)state;
    int folder = make_folder();
    assert_false(folder_is_served(folder));
    int lock = folder_lock(folder, FOLDER_DAEMON_LOCK);
    assert_true(lock >= 0 && folder_is_served(folder));
    assert_int_equal(folder_lock(folder, FOLDER_DAEMON_LOCK), -1);
    assert_int_equal(errno, EWOULDBLOCK);
    assert_int_equal(strtol(get_file("new/spool/mine/" FOLDER_DAEMON_LOCK), NULL, 10), getpid());
    close(lock);
    assert_false(folder_is_served(folder));
    assert_true(folder_lock(folder, FOLDER_KEEPER_LOCK) >= 0 && folder_is_served(folder));
}

static void only_an_entry_counts_as_logs(void **state)
{
    (void)state;
    int folder = make_folder();
    assert_false(folder_has_logs(folder));
    assert_int_equal(mkdirat(folder, FOLDER_FILES, 0700), 0);
    assert_false(folder_has_logs(folder));
    put_file("new/spool/mine/" FOLDER_FILES "/0000000000000001", "");
    assert_true(folder_has_logs(folder));
    assert_int_equal(renameat(folder, FOLDER_FILES, folder, "elsewhere"), 0);
    assert_int_equal(symlinkat("elsewhere", folder, FOLDER_FILES), 0);
    assert_false(folder_has_logs(folder));
}

static void the_control_file_keeps_its_node_id_and_is_mended_in_place(void **state)
{
    (void)state;
    int folder = make_folder(), fd = control_open(folder, &error);
    struct control *control = control_map(fd, &error);
    require(control && control->node_id);
    uint64_t node_id = control->node_id;
    assert_true(control_open(folder, &error) >= 0);
    assert_int_equal(control->node_id, node_id);

    control->node_id++;
    assert_null(control_map(fd, &error));
    assert_true(control_open(folder, &error) >= 0);
    struct control *mended = control_map(fd, &error);
    require(mended);
    ++*control_bucket(mended, UINT64_MAX);
    assert_int_equal(*control_bucket(control, UINT64_MAX), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(one_spool_gives_one_absolute_folder),
        scratch_test(a_folder_is_made_only_on_request_and_is_private),
        scratch_test(a_link_or_an_open_folder_is_refused),
        scratch_test(another_users_folder_is_refused),
        scratch_test(a_served_folder_is_locked_against_cleaners),
        scratch_test(a_lock_has_one_holder_and_names_it),
        scratch_test(only_an_entry_counts_as_logs),
        scratch_test(the_control_file_keeps_its_node_id_and_is_mended_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
