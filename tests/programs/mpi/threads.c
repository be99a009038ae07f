/* At MPI_THREAD_MULTIPLE, threads write and read one handle at once, while each also opens, writes
 * and closes files of its own. Only one thread a rank shares those with other ranks: ROMIO holds
 * one lock through each collective call, so two such threads deadlock even natively. */
#include "tests/programs/mpi/scene.h"

#include <pthread.h>

enum { THREADS = 4, BLOCK = 3000, ROUNDS = 100, ROUNDS_A_FILE = 34 };

static MPI_File common;

struct worker {
    pthread_t thread;
    int number;
    MPI_Comm comm;
};

static void write_own_file(const struct worker *worker, int version)
{
    char name[64];
    int place, sharers;
    OK(MPI_Comm_rank(worker->comm, &place));
    OK(MPI_Comm_size(worker->comm, &sharers));
    snprintf(name, sizeof name, "own.%d.%d.%d", rank - place, worker->number, version);
    MPI_File file = open_with(worker->comm, name, CREATE, NULL, NULL);
    put_by(MPI_File_write_at_all, file, place * BLOCK, BLOCK, version);
    OK(MPI_File_close(&file));
    expect_whole(name, sharers * BLOCK, version);
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Offset offset = ((round * ranks + rank) * THREADS + worker->number) * BLOCK;
        put(common, offset, BLOCK, 1);
        put(common, offset, BLOCK, 2);
        EXPECT(size_of(common) >= offset + BLOCK);
        if (round % 25 == worker->number)
            get(common, offset, BLOCK, 2);
        if (round % ROUNDS_A_FILE == 0)
            write_own_file(worker, round + 1);
    }
    return NULL;
}

int main(void)
{
    struct worker workers[THREADS];
    start_mpi(MPI_THREAD_MULTIPLE);
    common = open_world("common", CREATE);
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        OK(MPI_Comm_dup(i == 0 ? MPI_COMM_WORLD : MPI_COMM_SELF, &workers[i].comm));
    }
    for (int i = 0; i < THREADS; i++)
        EQUAL(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        EQUAL(pthread_join(workers[i].thread, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        OK(MPI_Comm_free(&workers[i].comm));
    OK(MPI_File_close(&common));
    expect_whole("common", ROUNDS * ranks * THREADS * BLOCK, 2);
    OK(MPI_Finalize());
    return 0;
}
