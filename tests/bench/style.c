/* The ways of writing a checkpoint to one shared file.
 *
 *   collective    MPI_File_write_at_all, to a new file each round
 *   independent   MPI_File_write_at
 *   nonblocking   MPI_File_iwrite_all, and a wait for it
 *   ordered       MPI_File_write_ordered, which suits only blocks that alternate
 *   rename        collective, to NAME.tmp; rank 0 then renames it and deletes the one before last
 *   dump          collective, to one file that stays open and is resized for each round
 */
#include "tests/bench/raw.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CHECKPOINTS_KEPT = 2 };

static enum style { COLLECTIVE, INDEPENDENT, NONBLOCKING, ORDERED, RENAME, DUMP } style;

void style_choose(const struct job *job)
{
    static const char *const names[] = {"collective", "independent", "nonblocking",
                                        "ordered",    "rename",      "dump"};
    for (style = 0; style < COUNT_OF(names); style++)
        if (!strcmp(job->style, names[style]))
            return;
    die("unknown style %s", job->style);
}

static struct name temporary_name(const struct job *job)
{
    struct name name;
    if (snprintf(name.text, sizeof name.text, "%s.tmp", name_of(job, -1).text) >= PATH_MAX)
        die("the path is too long");
    return name;
}

int64_t style_start(const struct job *job)
{
    return style == DUMP ? job->round * job->size : 0;
}

void style_open(const struct job *job, int mode, MPI_File *file)
{
    struct name name = style == RENAME ? temporary_name(job) : name_of(job, -1);
    if (style != DUMP || job->round == 0)
        must(MPI_File_open(MPI_COMM_WORLD, style == DUMP ? job->path : name.text, mode,
                           MPI_INFO_NULL, file),
             "open");
    if (style == DUMP)
        must(MPI_File_set_size(*file, style_start(job) + job->size), "set_size");
}

void style_write(MPI_File file, int64_t offset, const void *words, int count, MPI_Datatype type)
{
    MPI_Request request;
    switch (style) {
    case INDEPENDENT:
        must(MPI_File_write_at(file, offset, words, count, type, MPI_STATUS_IGNORE), "write");
        break;
    case NONBLOCKING:
        must(MPI_File_seek(file, offset, MPI_SEEK_SET), "seek");
        must(MPI_File_iwrite_all(file, words, count, type, &request), "write");
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no MPI-IO request */
        must(MPI_Wait(&request, MPI_STATUS_IGNORE), "wait");
        break;
    case ORDERED:
        must(MPI_File_write_ordered(file, words, count, type, MPI_STATUS_IGNORE), "write");
        break;
    default:
        must(MPI_File_write_at_all(file, offset, words, count, type, MPI_STATUS_IGNORE), "write");
    }
}

static void replace_oldest(const struct job *job)
{
    struct job oldest = *job;
    oldest.round -= CHECKPOINTS_KEPT;
    if (rename(temporary_name(job).text, name_of(job, -1).text) < 0 ||
        (oldest.round >= 0 && unlink(name_of(&oldest, -1).text) < 0))
        die("cannot put %s in place: %s", name_of(job, -1).text, strerror(errno));
}

void style_close(const struct job *job, MPI_File *file)
{
    if (style != DUMP || job->round == job->rounds - 1)
        must(MPI_File_close(file), job->path);
    if (style == RENAME && job->rank == 0)
        replace_oldest(job);
}

static void check_gone(const char *path)
{
    if (access(path, F_OK) == 0)
        die("%s is still there", path);
}

void style_check(const struct job *job)
{
    check_gone(temporary_name(job).text);
    if (style == RENAME && job->round < job->rounds - CHECKPOINTS_KEPT)
        check_gone(name_of(job, -1).text);
    else if (style == DUMP)
        check_words(job, job->path, -1, style_start(job), job->size, job->rounds * job->size);
    else
        check_words(job, name_of(job, -1).text, -1, 0, job->size, job->size);
}
