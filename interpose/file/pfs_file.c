#include "interpose/file/pfs_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/mpi/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void pfs_file_init(struct pfs_file *file, const char *name)
{
    file->fd = file->read_fd = file->ledger.directory = -1;
    file->filesystem = filesystem_find(0, "");
    if (!name_absolute(AT_FDCWD, name_without_prefix(name), file->alias))
        text_copy(file->alias, sizeof file->alias, name);
    text_copy(file->path, sizeof file->path, file->alias);
}

static int add_write_flags(struct pfs_file *file, struct error *error)
{
    int flags = filesystem_write_flags(file->filesystem);
    if (!flags)
        return 0;
    int fd = sys_reopen(file->fd, O_WRONLY | flags);
    if (fd < 0)
        return error_system(error, "cannot open it");
    sys_close(&file->fd);
    file->fd = fd;
    return 0;
}

int pfs_file_find(struct pfs_file *file, const char *name, bool writes, bool *writable,
                  struct error *error)
{
    char directory[PATH_MAX];
    struct file_facts facts;
    int fd = writes ? open(name, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (writes && fd < 0)
        error_system(error, "cannot open it");
    file->fd = fd >= 0 ? fd : open(name, O_PATH | O_CLOEXEC);
    if (file->fd < 0 ||
        (fd >= 0 ? ledger_examine_opened(fd, &facts) : ledger_examine(file->fd, "", 0, &facts)) <
            0 ||
        sys_path_of(file->fd, file->path) < 0)
        return error_system(error, "cannot find it");
    if (!S_ISREG(facts.mode) || facts.links == 0)
        return error_set(error, ENOTSUP, "it is not a regular file");
    file->device = facts.device;
    file->inode = facts.id.inode;
    file->birth_ns = facts.id.birth_ns;
    file->owner = facts.owner;
    file->group = facts.group;
    file->mode = facts.mode;
    file->block_size = facts.block_size;
    file->filesystem = filesystem_of(file->fd);
    const char *base = strrchr(file->path, '/') + 1;
    text_copy(directory, (size_t)(base - file->path) + 1, file->path);
    ledger_name(base, file->ledger.name);
    file->ledger.directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->ledger.directory < 0)
        return error_system(error, "cannot open its directory");
    *writable = fd >= 0 && add_write_flags(file, error) == 0;
    if (facts.links > 1)
        return error_set(error, EMLINK, "it has several hard links");
    return writes && !*writable ? -1 : 0;
}

int pfs_file_for_reading(struct pfs_file *file)
{
    if (file->read_fd < 0)
        file->read_fd = sys_reopen(file->fd, O_RDONLY);
    return file->read_fd;
}

/* A mount cuts a read at the size that it has cached, and may not take a new one while the drain
 * writes. */
int64_t pfs_file_read(struct pfs_file *file, struct range range, char *bytes, bool others_write)
{
    enum { MOST_READS = 4 };
    int fd = pfs_file_for_reading(file);
    int64_t size = range.end - range.start;
    if (others_write && file->filesystem->garbles_short_reads && range.end > file->known_size) {
        int64_t stored = sys_fresh_size(fd);
        if (stored < 0)
            return -1;
        size = MIN(size, MAX(stored - range.start, 0));
    }
    for (int tries = 0; tries < MOST_READS; tries++) {
        int64_t got = sys_read_at(fd, bytes, (size_t)size, range.start);
        if (got < 0 || got == size || !others_write || !(file->filesystem->stale & STALE_SIZE))
            return got;
        int64_t stored = sys_fresh_size(fd);
        if (stored <= range.start + got)
            return stored < 0 ? -1 : got;
    }
    return -1;
}

void pfs_file_close(struct pfs_file *file)
{
    sys_close(&file->read_fd);
    sys_close(&file->fd);
    sys_close(&file->ledger.directory);
}

/* A seek past the file system's largest offset fails, and asks no server. Nobody uses the position
 * of this descriptor. */
bool pfs_file_may_reach(struct pfs_file *file, int64_t end)
{
    if (end <= file->may_reach)
        return true;
    int64_t most = sys_limit(RLIMIT_FSIZE);
    int64_t tries[] = {end < most / 2 ? 2 * end : most, end};
    for (size_t i = 0; i < COUNT_OF(tries) && end <= most && end > file->may_reach; i++)
        if (lseek(file->fd, tries[i], SEEK_SET) >= 0 || errno != EINVAL)
            file->may_reach = tries[i];
    return end <= file->may_reach;
}

struct ledger_target pfs_file_as_target(const struct pfs_file *file)
{
    return (struct ledger_target){
        file->ledger.directory, file->path, {file->inode, file->birth_ns}};
}

void pfs_file_refresh_size(const struct pfs_file *file)
{
    if (file->filesystem->stale & STALE_SIZE)
        (void)sys_fresh_size(file->fd);
}

void pfs_file_refresh_all(const struct pfs_file *file, int fd)
{
    bool reopens = (file->filesystem->stale & STALE_PAGES) && (fcntl(fd, F_GETFL) & O_PATH);
    int opened = reopens ? sys_reopen(fd, O_RDONLY | O_NONBLOCK) : -1;
    (void)filesystem_refresh_data(file->filesystem, opened >= 0 ? opened : fd, 0, INT64_MAX);
    sys_close(&opened);
}
