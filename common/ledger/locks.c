#include "common/ledger/locks.h"

#include "common/base/filesystem.h"

#include <errno.h>
#include <fcntl.h>

static struct flock pages(short type, uint32_t first, uint32_t count)
{
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)first * LEDGER_PAGE,
                          .l_len = (off_t)count * LEDGER_PAGE};
}

static int take(int fd, struct flock lock)
{
    if (!filesystem_locks_cross(fd))
        return 0;
    if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return 1;
    return errno == EAGAIN || errno == EACCES ? -1 : 0;
}

bool lock_node(int fd, uint32_t node)
{
    return take(fd, pages(F_RDLCK, LEDGER_FIRST_NODE_PAGE + node, 1)) > 0;
}

int lock_header(int fd)
{
    return take(fd, pages(F_WRLCK, LEDGER_HEADER_PAGE, 1));
}

void unlock_header(int fd)
{
    (void)take(fd, pages(F_UNLCK, LEDGER_HEADER_PAGE, 1));
}

int lock_bell(int fd)
{
    return take(fd, pages(F_RDLCK, LEDGER_BELL_PAGE, 1)) > 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static enum life probe_pages(int fd, uint32_t first, uint32_t count)
{
    struct flock lock = pages(F_WRLCK, first, count);
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return LIFE_UNKNOWN;
    return lock.l_type == F_UNLCK ? LIFE_ABSENT : LIFE_LOCKED;
}

bool lock_bell_is_held(int fd)
{
    return probe_pages(fd, LEDGER_BELL_PAGE, 1) != LIFE_ABSENT;
}

static enum life probe(int fd, uint32_t node, uint32_t count)
{
    return probe_pages(fd, LEDGER_FIRST_NODE_PAGE + node, count);
}

bool lock_is_seen(int fd, uint32_t node)
{
    return probe(fd, node, 1) == LIFE_LOCKED;
}

enum life lock_probe_all(int fd, const struct ledger_header *header)
{
    return header->nodes > 0 && filesystem_locks_cross(fd) ? probe(fd, 0, header->nodes)
                                                           : LIFE_UNKNOWN;
}

/* A node that has not written its page yet is still in the open, and so is the ledger's maker. */
enum life lock_probe(int fd, const struct ledger_header *header, enum life all, uint32_t node,
                     const struct ledger_page *page)
{
    if (page->annex.flags & NODE_UNWRITTEN)
        return header->flags & LEDGER_LOCKS ? all : LIFE_UNKNOWN;
    if (!(page->annex.flags & NODE_LOCKS))
        return LIFE_UNKNOWN;
    return all == LIFE_LOCKED && header->nodes > 1 ? probe(fd, node, 1) : all;
}
