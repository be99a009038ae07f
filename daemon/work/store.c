#include "daemon/work/store.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *store_boot_id(void)
{
    static char id[37];
    if (!*id) {
        int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
        if (fd < 0 || read(fd, id, sizeof id - 1) < 0)
            *id = '\0';
        sys_close(&fd);
    }
    return id;
}

int store_create(struct store *store, int directory, struct error *error)
{
    struct short_text name = entry_name(store->identity.id);
    identity_seal(&store->identity);
    store->fd = openat(directory, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (store->fd < 0)
        return error_system(error, "cannot make an entry in the spool");
    if (sys_allocate(store->fd, ENTRY_SIZE) < 0 ||
        sys_write_at(store->fd, &store->identity, sizeof store->identity, 0) < 0)
        error_system(error, "cannot write an entry in the spool");
    else if ((store->board = board_map(store->fd, error)))
        return 0;
    unlinkat(directory, name.text, 0);
    sys_close(&store->fd);
    return -1;
}

/* With no valid copy it starts from nothing. That is right if the first record was torn, and only
 * then is the mirror, which is written after it, blank. */
static int load_progress(int fd, struct progress *progress, struct error *error)
{
    struct progress *copy = malloc(ENTRY_PROGRESS_ROOM);
    enum stamp_verdict verdict = STAMP_BLANK;
    int result = copy ? 0 : -1;
    memset(progress, 0, ENTRY_PROGRESS_ROOM);
    for (uint64_t i = 0; result == 0 && i < ENTRY_PROGRESS_COPIES; i++) {
        memset(copy, 0, ENTRY_PROGRESS_ROOM);
        result = sys_read_at(fd, copy, ENTRY_PROGRESS_ROOM, entry_progress_at(i)) < 0 ? -1 : 0;
        verdict = progress_check(copy);
        if (verdict == STAMP_VALID && copy->serial > progress->serial)
            memcpy(progress, copy, progress_size(copy->slots));
    }
    if (result < 0)
        error_system(error, "cannot read the entry");
    else if (!progress->serial && verdict != STAMP_BLANK)
        result = error_set(error, EBADMSG, "the entry's progress record is damaged");
    free(copy);
    return result;
}

int store_load(struct store *store, int directory, uint64_t id, struct progress *progress,
               struct error *error)
{
    struct identity identity = {0};
    store->fd =
        openat(directory, entry_name(id).text, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (store->fd < 0 || sys_read_at(store->fd, &identity, sizeof identity, 0) < 0)
        return error_system(error, "cannot read the entry");
    if (identity_check(&identity, error) < 0)
        return -1;
    if (identity.id != id)
        return error_set(error, EBADMSG, "the entry has the wrong name");
    store->identity = identity;
    if (load_progress(store->fd, progress, error) < 0)
        return -1;
    /* Its writer may have died before making it durable, and now it will be acted on. */
    if (progress->serial && fdatasync(store->fd) < 0)
        return error_system(error, "cannot flush the entry");
    /* After a loss of power the board may not have reached the disk at all. */
    if (lseek(store->fd, 0, SEEK_END) < (off_t)ENTRY_SIZE &&
        sys_allocate(store->fd, ENTRY_SIZE) < 0)
        return error_system(error, "cannot extend the entry");
    store->board = board_map(store->fd, error);
    return store->board ? 0 : -1;
}

void store_close(struct store *store)
{
    board_unmap(store->board);
    store->board = NULL;
    sys_close(&store->fd);
}

/* The two copies alternate, so a torn write leaves the last one whole. The mirror keeps later
 * damage to the newest from bringing an older one back. */
int store_progress(const struct store *store, struct progress *progress, struct error *error)
{
    size_t size = progress_size(progress->slots);
    progress->serial++;
    progress_seal(progress);
    if (sys_write_at(store->fd, progress, size, entry_progress_at(progress->serial % 2)) < 0 ||
        fdatasync(store->fd) < 0 ||
        sys_write_at(store->fd, progress, size, entry_progress_at(ENTRY_PROGRESS_COPIES - 1)) < 0)
        return error_system(error, "cannot record progress in the spool");
    return 0;
}

static struct flock lock_of(uint32_t first, uint32_t count)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
}

int store_lock_slot(const struct store *store, uint32_t slot)
{
    struct flock lock = lock_of(slot, 1);
    int fd = sys_reopen(store->fd, O_RDWR);
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) < 0)
        sys_close(&fd);
    return fd;
}

bool store_has_ranks(const struct store *store, uint32_t first, uint32_t count)
{
    struct flock lock = lock_of(first, count);
    return fcntl(store->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
