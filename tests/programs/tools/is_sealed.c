/* is_sealed ENTRY...: exits 0 if the logs of all these entries are durable in their spool. */
#include "common/base/sys.h"
#include "common/format/entry.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
    bool all = argc > 1;
    for (int i = 1; i < argc && all; i++) {
        uint32_t sealed = 0;
        int fd = open(argv[i], O_RDONLY);
        int64_t offset = ENTRY_BOARD_AT + offsetof(struct board, sealed);
        all = fd >= 0 && sys_read_at(fd, &sealed, sizeof sealed, offset) == sizeof sealed && sealed;
        sys_close(&fd);
    }
    return !all;
}
