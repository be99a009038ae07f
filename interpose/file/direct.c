#include "interpose/file/direct.h"

#include "common/base/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void direct_note_change(struct direct *direct, struct board *board, enum change_edge edge)
{
    direct->dirty = direct->unpushed = true;
    if (board)
        board_note_change(board, edge);
}

/* MPI's strided writes would rewrite the holes, where drains may be landing. */
int direct_write(struct direct *direct, struct pfs_file *file, struct board *board,
                 struct unwritten rest, int64_t *written, struct error *error)
{
    int result = 0;
    if (sieve_locks_cover(&direct->locks, error) < 0)
        return -1;
    direct_note_change(direct, board, CHANGE_BEGINS);
    for (; result == 0 && rest.count > 0; rest.runs++, rest.count--, rest.into = 0) {
        const struct run *run = rest.runs;
        while (result == 0 && rest.into < run_bytes(run)) {
            direct_note_change(direct, board, CHANGE_GOES_ON);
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
    direct_note_change(direct, board, CHANGE_ENDS);
    return result < 0 ? error_system(error, "cannot write") : 0;
}

/* The kernel reports a failed write-back only once, but its bytes stay lost. */
static int verdict(struct direct *direct, bool failed, struct error *error)
{
    if (failed && !direct->flush_failure)
        direct->flush_failure = errno;
    errno = direct->flush_failure;
    return errno ? error_system(error, "cannot flush what was written directly") : 0;
}

int direct_flush(struct direct *direct, const struct pfs_file *file, struct error *error)
{
    int (*flush)(int) = file->filesystem->size_needs_fsync ? fsync : fdatasync;
    bool failed = direct_needs_flush(direct) && flush(file->fd) < 0;
    direct->dirty = direct->grown = false;
    return verdict(direct, failed, error);
}

int direct_flush_bytes(struct direct *direct, const struct pfs_file *file, struct error *error)
{
    return direct->dirty ? direct_flush(direct, file, error) : verdict(direct, false, error);
}

/* The close of any descriptor does it. */
int direct_push(struct direct *direct, const struct pfs_file *file, struct error *error)
{
    if (!direct->dirty)
        return verdict(direct, false, error);
    int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? direct_flush(direct, file, error) : verdict(direct, close(copy) < 0, error);
}

int direct_publish(struct direct *direct, const struct pfs_file *file, struct error *error)
{
    bool held_back = direct->unpushed && (file->filesystem->stale & STALE_PAGES);
    direct->unpushed = false;
    return held_back ? direct_push(direct, file, error) : 0;
}

/* A resize could cut off what another open is adding. The byte must land before any later drain. */
int direct_grow(struct direct *direct, struct pfs_file *file, struct board *board, int64_t end,
                char last, struct error *error)
{
    struct run run = run_of_range(end - 1, end);
    if (direct_write(direct, file, board, (struct unwritten){&run, 1, 0, &last}, &(int64_t){0},
                     error) < 0)
        return -1;
    return direct_publish(direct, file, error);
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
