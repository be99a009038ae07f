#include "daemon/cli/check_directory.h"

#include "common/base/filesystem.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "daemon/cli/check_line.h"
#include "daemon/cli/check_speed.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { TRIAL_BYTES = 4096 };

static void name_file_system(int *status, const char *directory,
                             const struct filesystem *filesystem, enum drain_mode in_force)
{
    static const struct {
        enum grade grade;
        const char *text;
    } by_evidence[] = {
        [EVIDENCE_RUN] = {GRADE_OK, "on which Spillway has been tried"},
        [EVIDENCE_READ] = {GRADE_NOTE, "on which Spillway has not been tried; it follows that "
                                       "file system's source or manual"},
        [EVIDENCE_NONE] = {GRADE_WARN, "on which Spillway has not been tried; it assumes the "
                                       "worst, which is slow"},
    };
    check_line(status, by_evidence[filesystem->evidence].grade,
               "file system: %s is on %s, %s. The drain is %s", directory, filesystem->name,
               by_evidence[filesystem->evidence].text, drain_mode_name(in_force));
}

/* A lock that is held through one opening of the file must be seen through another. */
static int try_locks(int fd, struct error *error)
{
    struct flock held = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1}, seen = held;
    int holder = sys_reopen(fd, O_RDWR | O_CLOEXEC), result = 0;
    if (holder < 0 || fcntl(holder, F_OFD_SETLK, &held) < 0 || fcntl(fd, F_OFD_GETLK, &seen) < 0)
        result = error_system(error, "a byte-range lock cannot be taken");
    else if (seen.l_type == F_UNLCK)
        result = error_set(error, ENOLCK, "a byte-range lock is granted, but keeps nobody out");
    sys_close(&holder);
    return result;
}

static void tell_of_locks(int *status, int directory, const struct error *error)
{
    static const char risk[] = "MPI's own I/O relies on locks between nodes; ask for a mount "
                               "that has them";
    if (error->code)
        check_line(status, GRADE_WARN, "locks: %s. %s", error->text, risk);
    else if (filesystem_locks_are_local(directory))
        check_line(status, GRADE_WARN, "locks: the mount's options keep them within this node. %s",
                   risk);
    else
        check_line(status, GRADE_OK, "locks: they work, and no mount option keeps them local");
}

static bool try_write(int *status, const struct trial_setup *setup, int directory,
                      enum drain_mode mode)
{
    struct trial trial;
    struct error error, of_locks = {0};
    int64_t started = now_ms();
    int result = trial_begin(&trial, setup, mode, &error);
    if (result == 0)
        result = trial_stage(&trial, TRIAL_BYTES, &error);
    if (result == 0)
        result = trial_drain(&trial, &error);
    if (result == 0)
        (void)try_locks(trial.target, &of_locks);
    if (trial_end(&trial, result, &error) < 0) {
        check_line(status, GRADE_FAIL, "trial write: %s", error.text);
        return false;
    }
    check_line(status, GRADE_OK, "trial write: staged, drained to %s and read back in %s",
               setup->directory, text_duration((double)(now_ms() - started) / 1000).text);
    tell_of_locks(status, directory, &of_locks);
    return true;
}

/* Some file systems report no size at all. */
static int64_t free_bytes(const char *path)
{
    struct statvfs about;
    if (statvfs(path, &about) < 0 || !about.f_blocks)
        return NUMBER_MAX;
    return (int64_t)MIN((double)about.f_bavail * (double)about.f_frsize, (double)NUMBER_MAX);
}

static struct speed_limits find_limits(const struct daemons *daemons, const char *directory)
{
    struct speed_limits limits = {.spool_room = free_bytes(daemons->folders[0].path),
                                  .target_room = free_bytes(directory)};
    struct node_status node = node_status_take(daemons);
    if (node.daemon_count) {
        const struct daemon_status *own = &node.daemons[0];
        limits.bandwidth = own->bandwidth;
        limits.spool_room = MIN(limits.spool_room, own->capacity_bytes - own->used_bytes);
    }
    node_status_free(&node);
    return limits;
}

static bool shares_spool(const struct daemons *daemons, int directory)
{
    struct stat spool, target;
    return stat(daemons->folders[0].path, &spool) == 0 && fstat(directory, &target) == 0 &&
           spool.st_dev == target.st_dev;
}

void check_directory(int *status, const struct daemons *daemons, const char *directory, bool timed)
{
    const struct settings *settings = daemons->settings;
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        check_line(status, GRADE_FAIL, "trial write: %s: %s", directory, strerror(errno));
        return;
    }
    const struct filesystem *filesystem = filesystem_of(fd);
    enum drain_mode in_force = settings->drain == DRAIN_AUTO ? filesystem->drain : settings->drain;
    name_file_system(status, directory, filesystem, in_force);
    struct trial_setup setup = {directory, &daemons->place, settings->timeout_ms};
    bool works = try_write(status, &setup, fd, settings->drain);
    if (works && shares_spool(daemons, fd))
        check_line(status, GRADE_NOTE,
                   "%s is on the spool's file system, so the spool is no faster and staging gains "
                   "little there. To try the parallel file system, and time the buffered, direct "
                   "and sync drains, run: spillway check DIRECTORY",
                   directory);
    else if (works && timed)
        check_speed(status, &setup, in_force, find_limits(daemons, directory));
    sys_close(&fd);
}
