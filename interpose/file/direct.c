#include "interpose/file/direct.h"

#include "common/base/sys.h"

#include <errno.h>
#include <unistd.h>

void direct_note_change(struct direct *direct, struct board *board)
{
    direct->dirty = true;
    if (board)
        board_note_change(board);
}

/* MPI's strided writes would rewrite the holes, where drains may be landing. */
int direct_write(struct direct *direct, struct pfs_file *file, struct board *board,
                 struct unwritten rest, int64_t *written, struct error *error)
{
    int result = 0;
    for (; result == 0 && rest.count > 0; rest.runs++, rest.count--, rest.into = 0) {
        const struct run *run = rest.runs;
        direct_note_change(direct, board);
        while (result == 0 && rest.into < run_bytes(run)) {
            int64_t size = run->length - rest.into % run->length;
            result =
                sys_write_at(file->fd, rest.bytes, (size_t)size, run_offset_of(run, rest.into));
            rest.into += size;
            rest.bytes += size;
            *written += result == 0 ? size : 0;
        }
        if (result == 0)
            file->known_size = MAX(file->known_size, run_end(run));
    }
    direct_note_change(direct, board);
    return result < 0 ? error_system(error, "cannot write") : 0;
}

int direct_flush(struct direct *direct, const struct pfs_file *file, struct error *error)
{
    int (*flush)(int) = file->filesystem->size_needs_fsync ? fsync : fdatasync;
    /* The kernel reports a failed write-back only once, but its bytes stay lost. */
    if (direct->dirty && flush(file->fd) < 0 && !direct->flush_failure)
        direct->flush_failure = errno;
    direct->dirty = false;
    errno = direct->flush_failure;
    return errno ? error_system(error, "cannot flush what was written directly") : 0;
}

void direct_record_mtime(struct board *board, const struct pfs_file *file)
{
    struct stat status;
    uint64_t changes = board->touches;
    if (fstat(file->fd, &status) < 0)
        return;
    board_explain(board, changes, timespec_ns(status.st_mtim));
    if (board->size > status.st_size)
        board->size = status.st_size;
}
