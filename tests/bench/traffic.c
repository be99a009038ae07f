/* traffic PATH [read]
 *
 * Makes one call of each kind, each on new bytes of the file, and prints as JSON the most that any
 * rank moved through MPI and read from the ledger in it. With `read`, each rank then reads a word
 * that a rank half the job away wrote, and those that look at the ledger for it are counted. Last,
 * it checks the file. */
#include "common/base/base.h"
#include "tests/bench/meter.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORD = sizeof(int64_t), LARGE = 1024 * 1024 / WORD, SMALL = 4096 / WORD, SMALL_ROWS = 64 };

static MPI_File file;
static int rank, ranks;
static int64_t words[2 * LARGE], written; /* each word holds its index in the file */

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "traffic: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILED);
}

static void tell(const char *call)
{
    int64_t counts[] = {meter.mpi_bytes, meter.ledger_bytes}, most[2];
    MPI_Allreduce(counts, most, 2, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("{\"%s mpi\": %" PRId64 ", \"%s ledger\": %" PRId64 "}\n", call, most[0], call,
               most[1]);
}

/* The ranks stand `across` abreast, and each has `rows` pieces of `length` words. */
static void write_tile(const char *call, int across, int rows, int length)
{
    int whole[] = {ranks / across * rows, across * length}, tile[] = {rows, length};
    int corner[] = {rank / across * rows, rank % across * length};
    MPI_Datatype type;
    MPI_Type_create_subarray(2, whole, tile, corner, MPI_ORDER_C, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, written * WORD, MPI_INT64_T, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    for (int i = 0; i < rows * length; i++)
        words[i] = written + (int64_t)(corner[0] + i / length) * whole[1] + corner[1] + i % length;
    written += (int64_t)whole[0] * whole[1];
    meter = (struct meter){0};
    MPI_File_write_all(file, words, rows * length, MPI_INT64_T, MPI_STATUS_IGNORE);
    tell(call);
}

static void ask_size(void)
{
    MPI_Offset size;
    meter = (struct meter){0};
    MPI_File_get_size(file, &size);
    tell("size");
    require(size == written * WORD, "the size is wrong");
}

static void read_afar(void)
{
    int64_t index = (int64_t)(rank + ranks / 2) % ranks * LARGE, word = -1;
    MPI_File_set_view(file, 0, MPI_INT64_T, MPI_INT64_T, "native", MPI_INFO_NULL);
    meter = (struct meter){0};
    MPI_File_read_at(file, index, &word, 1, MPI_INT64_T, MPI_STATUS_IGNORE);
    int looked = meter.ledger_bytes > 0, lookers;
    require(word == index, "a read is wrong");
    MPI_Allreduce(&looked, &lookers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("{\"lookers\": %d}\n", lookers);
}

static void check(const char *path)
{
    FILE *stored = fopen(path, "rb");
    int64_t index = 0;
    require(stored, "cannot read the file");
    for (size_t got; stored && (got = fread(words, WORD, COUNT_OF(words), stored)) > 0;)
        for (size_t i = 0; i < got; i++)
            require(words[i] == index++, "the file is wrong");
    require(index == written && fclose(stored) == 0, "the file is short");
}

int main(int count, char **arguments)
{
    MPI_Info info;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(count >= 2 && ranks % 2 == 0, "give it a path, and an even number of ranks");
    /* The small pieces then make one file domain for each rank. */
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "262144");
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, arguments[1], MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
    MPI_Info_free(&info);
    write_tile("contiguous", 1, 1, LARGE);
    write_tile("strided", ranks, 2, LARGE);
    write_tile("subarray", 2, 2, LARGE);
    write_tile("exchanged", ranks, SMALL_ROWS, SMALL);
    ask_size();
    if (count > 2)
        read_afar();
    MPI_File_close(&file);
    if (rank == 0)
        check(arguments[1]);
    MPI_Finalize();
    return 0;
}
