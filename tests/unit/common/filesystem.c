#include "common/base/filesystem.h"
#include "common/base/mounts.h"
#include "common/base/sys.h"
#include "tests/unit/support.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

enum { FUSE = 0x65735546, NFS = 0x6969, EXT4 = 0xef53 };

static void fuse_file_systems_are_told_apart_by_their_type(void **state)
{
    (void)state;
    assert_int_equal(filesystem_find(FUSE, "fuse.glusterfs")->proof, PROOF_HOLES);
    assert_int_equal(filesystem_find(FUSE, "fuse.ceph-fuse")->proof, PROOF_FLUSH);
    assert_string_equal(filesystem_find(FUSE, "fuse.sshfs")->name, "FUSE");
}

static void what_is_unknown_is_not_trusted(void **state)
{
    (void)state;
    const struct filesystem *rows[] = {filesystem_find(0x12345, "fuse.glusterfs"),
                                       filesystem_find(FUSE, ""), filesystem_of(-1)};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(rows[i]->drain, DRAIN_SYNC);
        assert_int_equal(rows[i]->proof, PROOF_READ_BACK);
        assert_int_equal(rows[i]->evidence, EVIDENCE_NONE);
        assert_false(rows[i]->direct_is_proof || rows[i]->safe_to_map);
    }
}

static void direct_writes_are_synchronous_on_nfs_alone(void **state)
{
    (void)state;
    assert_int_equal(filesystem_write_flags(filesystem_find(NFS, "")), O_DSYNC);
    assert_int_equal(filesystem_write_flags(filesystem_find(EXT4, "")), 0);
}

static void a_descriptor_leads_to_its_row_and_its_mount(void **state)
{
    (void)state;
    struct mount_line mount;
    int memory = memfd_create("file", 0), proc = open("/proc", O_PATH);
    assert_string_equal(filesystem_of(memory)->name, "tmpfs");
    require(mount_find(MOUNT_TABLE, mount_device(proc), &mount));
    assert_string_equal(mount.type, "proc");
    assert_false(filesystem_locks_are_local(proc));
    require(close(memory) == 0 && close(proc) == 0);
}

static void the_mount_table_gives_types_and_whole_options(void **state)
{
    (void)state;
    struct mount_line mount;
    put_file("table", "nonsense\n"
                      "40 32 0:51 / /a\\040-\\040b rw shared:1 - fuse.glusterfs  rw,allow_other\n"
                      "41 32 0:5 / /home rw - nfs host:/home rw,nolockx,local_lock=posix\n");
    require(mount_find("table", makedev(0, 51), &mount));
    assert_string_equal(mount.type, "fuse.glusterfs");
    assert_string_equal(mount.options, "rw,allow_other");
    require(mount_find("table", makedev(0, 5), &mount));
    assert_true(mount_has_option(&mount, "local_lock=posix"));
    assert_false(mount_has_option(&mount, "local_lock=all") || mount_has_option(&mount, "nolock"));
    assert_false(mount_find("table", makedev(0, 6), &mount) || mount_find("none", 1, &mount));
}

static bool first_page_is_cached(int fd)
{
    unsigned char cached = 0;
    void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    require(page != MAP_FAILED && mincore(page, 1, &cached) == 0 && munmap(page, 1) == 0);
    return cached & 1;
}

static void a_refresh_drops_a_page_that_the_range_only_touches(void **state)
{
    (void)state;
    put_file("file", "some bytes");
    int fd = open("file", O_RDONLY);
    require(fd >= 0 && fsync(fd) == 0);
    if (filesystem_of(fd)->medium != MEDIUM_DISK) {
        print_message("the scratch folder is not on a disk\n");
        skip();
    }
    assert_int_equal(filesystem_refresh_data(filesystem_find(EXT4, ""), fd, 3, 5), 0);
    assert_true(first_page_is_cached(fd));
    assert_int_equal(filesystem_refresh_data(filesystem_find(NFS, ""), fd, 3, 5), 0);
    assert_false(first_page_is_cached(fd));
    require(close(fd) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fuse_file_systems_are_told_apart_by_their_type),
        cmocka_unit_test(what_is_unknown_is_not_trusted),
        cmocka_unit_test(direct_writes_are_synchronous_on_nfs_alone),
        cmocka_unit_test(a_descriptor_leads_to_its_row_and_its_mount),
        scratch_test(the_mount_table_gives_types_and_whole_options),
        scratch_test(a_refresh_drops_a_page_that_the_range_only_touches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
