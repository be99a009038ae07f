/* The least that a staged collective call can cost on this machine. The ranks meet once, as order
 * demands, and each block is copied into a mapped file whose pages are ready. There is no checksum
 * and no drain. The files are those of the pattern "pwrite".
 *
 *   mapped      each rank copies its own block
 *   forwarded   of each pair of ranks one copies both, as a domain's owner does, and then answers
 */
#include "tests/bench/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DOMAIN = 4 * MIB };

static char *own, *partners;

static int64_t file_bytes(const struct job *job)
{
    return job->size / job->ranks;
}

static char *map_file(const struct job *job, int64_t rank)
{
    struct name name = name_of(job, rank);
    int fd = open(name.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    size_t size = (size_t)file_bytes(job);
    char *bytes = fd < 0 || ftruncate(fd, file_bytes(job)) < 0
                      ? MAP_FAILED
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED || close(fd) < 0)
        die("cannot map %s: %s", name.text, strerror(errno));
    return memset(bytes, 0, size);
}

static void open_files(const struct job *job)
{
    if (job->ranks % 2 || job->pieces != 1)
        die("a floor needs pairs of ranks, with a file each");
    own = map_file(job, job->rank);
    partners = map_file(job, job->rank ^ 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void copy_own(const struct job *job)
{
    const char *bytes = (const char *)buffer_of(file_bytes(job));
    for (int64_t at = 0; at < file_bytes(job); at += job->block) {
        MPI_Barrier(MPI_COMM_WORLD);
        memcpy(own + at, bytes + at, (size_t)job->block);
    }
}

static void copy_in_turn(const struct job *job)
{
    const char *bytes = (const char *)buffer_of(file_bytes(job));
    int partner = (int)(job->rank ^ 1), block = (int)job->block;
    for (int64_t at = 0; at < file_bytes(job); at += job->block) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (at * job->ranks / DOMAIN % 2 == job->rank % 2) {
            memcpy(own + at, bytes + at, (size_t)block);
            MPI_Recv(partners + at, block, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(NULL, 0, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
        } else {
            MPI_Send(bytes + at, block, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
            MPI_Recv(NULL, 0, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static void close_files(const struct job *job)
{
    if (munmap(own, (size_t)file_bytes(job)) < 0 || munmap(partners, (size_t)file_bytes(job)) < 0)
        die("munmap: %s", strerror(errno));
}

const struct writer *floor_writer(const char *pattern)
{
    static struct writer writer;
    writer = pwrite_writer;
    writer.open = open_files;
    writer.write = !strcmp(pattern, "mapped")      ? copy_own
                   : !strcmp(pattern, "forwarded") ? copy_in_turn
                                                   : NULL;
    writer.sync = NULL;
    writer.close = close_files;
    return writer.write ? &writer : NULL;
}
