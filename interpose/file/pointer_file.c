#include "interpose/file/pointer_file.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct name {
    char text[48];
};

static struct name name_for(const struct pfs_file *file)
{
    struct name name;
    text_format(name.text, sizeof name.text, ".%016" PRIx64 ".spillway-pointer", file->open_id);
    return name;
}

/* A client may hold a write back past the unlock, but not past the close of any descriptor. */
static bool store(int fd, int64_t position)
{
    if (sys_write_at(fd, &position, sizeof position, 0) < 0)
        return false;
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return (copy < 0 ? fdatasync(fd) : close(copy)) == 0;
}

static int64_t add_under_lock(int fd, int64_t first, int64_t step)
{
    int64_t position = first, next;
    filesystem_drop_pages(fd, 0, INT64_MAX);
    if (sys_fresh_size(fd) < 0 || sys_read_at(fd, &position, sizeof position, 0) < 0)
        return -1;
    if (position < 0 || __builtin_add_overflow(position, step, &next)) {
        errno = EOVERFLOW;
        return -1;
    }
    return step > 0 && !store(fd, next) ? -1 : position;
}

int64_t pointer_file_add(struct pointer_file *pointer, const struct waiting *waiting, int64_t first,
                         int64_t step, struct error *error)
{
    const struct pfs_file *file = waiting->file;
    pointer->used = true;
    if (!pointer->is_open) {
        pointer->fd = openat(file->ledger.directory, name_for(file).text,
                             O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        sys_lift(&pointer->fd);
        pointer->is_open = pointer->fd >= 0;
    }
    bool locked = pointer->is_open &&
                  waiting_set_lock(waiting, pointer->fd, (struct flock){.l_type = F_WRLCK}) == 0;
    int64_t position = locked ? add_under_lock(pointer->fd, first, step) : -1;
    if (position < 0)
        error_system(error, "cannot keep its shared pointer beside it, so the access was not made");
    if (locked)
        (void)waiting_set_lock(waiting, pointer->fd, (struct flock){.l_type = F_UNLCK});
    return position;
}

void pointer_file_remove(struct pointer_file *pointer, const struct pfs_file *file)
{
    if (!pointer->is_open)
        return;
    sys_close(&pointer->fd);
    pointer->is_open = false;
    (void)unlinkat(file->ledger.directory, name_for(file).text, 0);
}
