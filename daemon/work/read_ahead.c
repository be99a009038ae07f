#include "daemon/work/read_ahead.h"

#include "common/base/sys.h"

#include <string.h>

/* A longer record costs more to copy again than to ask for. */
enum { LONGEST_STEP = 6 * 1024 };

ssize_t read_ahead_at(struct read_ahead *ahead, int fd, void *data, size_t size, int64_t offset)
{
    struct read_ahead_slot *slot = &ahead->slot[fd % READ_AHEAD_SLOTS];
    char *bytes = ahead->bytes[fd % READ_AHEAD_SLOTS];
    if (slot->fd != fd)
        *slot = (struct read_ahead_slot){.fd = fd, .last = offset};
    int64_t step = offset - slot->last;
    slot->last = offset;
    if (offset < slot->start || offset + (int64_t)size > slot->end) {
        if (step <= 0 || step > LONGEST_STEP || size > LONGEST_STEP)
            return sys_read_at(fd, data, size, offset);
        ssize_t got = sys_read_at(fd, bytes, READ_AHEAD_SIZE, offset);
        slot->start = offset;
        slot->end = offset + MAX(got, 0);
        if (got < 0)
            return -1;
        size = MIN(size, (size_t)got);
    }
    memcpy(data, bytes + (offset - slot->start), size);
    return (ssize_t)size;
}
