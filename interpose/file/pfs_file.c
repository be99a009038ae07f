#include "interpose/file/pfs_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/mpi/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

void pfs_file_init(struct pfs_file *file, const char *name)
{
    file->fd = file->ledger.directory = -1;
    if (!name_absolute(AT_FDCWD, name_without_prefix(name), file->alias))
        text_copy(file->alias, sizeof file->alias, name);
    text_copy(file->path, sizeof file->path, file->alias);
}

int pfs_file_find(struct pfs_file *file, const char *name, bool writes, bool *writable,
                  struct stat *status, struct error *error)
{
    char directory[PATH_MAX];
    int fd = writes ? open(name, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (writes && fd < 0)
        error_system(error, "cannot open it");
    file->fd = fd >= 0 ? fd : open(name, O_PATH | O_CLOEXEC);
    if (file->fd < 0 || fstat(file->fd, status) < 0 || sys_path_of(file->fd, file->path) < 0)
        return error_system(error, "cannot find it");
    if (!S_ISREG(status->st_mode) || status->st_nlink == 0)
        return error_set(error, ENOTSUP, "it is not a regular file");
    file->device = status->st_dev;
    file->inode = status->st_ino;
    const char *base = strrchr(file->path, '/') + 1;
    text_copy(directory, (size_t)(base - file->path) + 1, file->path);
    ledger_name(base, file->ledger.name);
    file->ledger.directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->ledger.directory < 0)
        return error_system(error, "cannot open its directory");
    *writable = fd >= 0;
    if (status->st_nlink > 1)
        return error_set(error, EMLINK, "it has several hard links");
    return writes && fd < 0 ? -1 : 0;
}

void pfs_file_close(struct pfs_file *file)
{
    sys_close(&file->fd);
    sys_close(&file->ledger.directory);
}
