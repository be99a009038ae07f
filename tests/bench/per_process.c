/* A file per process: through MPI on MPI_COMM_SELF, or with plain pwrite as a baseline. */
#include "tests/bench/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static union handle {
    MPI_File file;
    int fd;
} * handles;

static int64_t file_bytes(const struct job *job)
{
    return job->size / job->ranks / job->pieces;
}

static int64_t file_number(const struct job *job, int64_t piece)
{
    return job->rank * job->pieces + piece;
}

static uint64_t *words_of(const struct job *job, int64_t piece)
{
    return buffer_of(job->size / job->ranks) + piece * file_bytes(job) / WORD;
}

static void plan(struct job *job)
{
    job->size = round_to(job->size, job->ranks * job->pieces * job->block);
    if (!(handles = calloc((size_t)job->pieces, sizeof *handles)))
        die("out of memory");
}

static void fill(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++) {
        uint64_t *words = words_of(job, piece);
        for (int64_t i = 0, count = file_bytes(job) / WORD; i < count; i++)
            words[i] = word_at(job, file_number(job, piece), i);
    }
}

static void check(const struct job *job)
{
    for (int64_t file = 0; file < job->ranks * job->pieces; file++)
        check_words(job, name_of(job, file).text, file, 0, file_bytes(job), file_bytes(job));
}

static void mpi_open(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        must(MPI_File_open(MPI_COMM_SELF, name_of(job, file_number(job, piece)).text,
                           MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &handles[piece].file),
             "open");
}

static void mpi_write(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        for (int64_t at = 0; at < file_bytes(job); at += job->block)
            must(MPI_File_write_at(handles[piece].file, at, words_of(job, piece) + at / WORD,
                                   (int)job->block, MPI_BYTE, MPI_STATUS_IGNORE),
                 "write");
}

static void mpi_sync(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        must(MPI_File_sync(handles[piece].file), "sync");
}

static void mpi_close(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        must(MPI_File_close(&handles[piece].file), "close");
}

static void posix_open(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++) {
        struct name name = name_of(job, file_number(job, piece));
        if ((handles[piece].fd = open(name.text, O_WRONLY | O_CREAT | O_EXCL, 0666)) < 0)
            die("cannot make %s: %s", name.text, strerror(errno));
    }
}

static void posix_write(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        for (int64_t at = 0; at < file_bytes(job); at += job->block)
            if (pwrite(handles[piece].fd, words_of(job, piece) + at / WORD, (size_t)job->block,
                       at) != job->block)
                die("pwrite failed or was short");
}

static void posix_sync(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        if (fsync(handles[piece].fd) < 0)
            die("fsync: %s", strerror(errno));
}

static void posix_close(const struct job *job)
{
    for (int64_t piece = 0; piece < job->pieces; piece++)
        if (close(handles[piece].fd) < 0)
            die("close: %s", strerror(errno));
}

const struct writer per_process_writer = {plan,     fill,      mpi_open, mpi_write,
                                          mpi_sync, mpi_close, check};
const struct writer pwrite_writer = {plan,       fill,        posix_open, posix_write,
                                     posix_sync, posix_close, check};
