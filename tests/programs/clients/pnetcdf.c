/* PnetCDF. See client.h. */
#include "tests/programs/clients/client.h"

#include <pnetcdf.h>
#include <stdlib.h>
#include <string.h>

#define NC(call) succeed((call), __LINE__)
#define START(slab) ((MPI_Offset[]){(MPI_Offset)(slab).row, (MPI_Offset)(slab).column})
#define COUNT(slab) ((MPI_Offset[]){(MPI_Offset)(slab).rows, (MPI_Offset)(slab).columns})

enum variable { FIXED, RECORDS };
enum { HISTORY_SIZE = 20000, RECORD_COUNT = 6 };

static const struct slab whole = {0, 0, 120, 600}, records = {0, 0, RECORD_COUNT, 600};
static const struct slab top = {0, 0, 80, 600}, bottom = {80, 0, 40, 600};

static void succeed(int status, int line)
{
    if (status != NC_NOERR)
        give_up(__FILE__, line, ncmpi_strerror(status));
}

static void meet(int file)
{
    if (must_sync)
        NC(ncmpi_sync(file));
    MPI_Barrier(MPI_COMM_WORLD);
    if (must_sync)
        NC(ncmpi_sync(file));
}

static int create_file(const char *path)
{
    int file, row, record, column, variable;
    NC(ncmpi_create(MPI_COMM_WORLD, path, NC_CLOBBER | NC_64BIT_DATA, MPI_INFO_NULL, &file));
    NC(ncmpi_set_fill(file, NC_FILL, NULL));
    NC(ncmpi_def_dim(file, "record", NC_UNLIMITED, &record));
    NC(ncmpi_def_dim(file, "row", (MPI_Offset)whole.rows, &row));
    NC(ncmpi_def_dim(file, "column", (MPI_Offset)whole.columns, &column));
    NC(ncmpi_def_var(file, "fixed", NC_INT, 2, (int[]){row, column}, &variable));
    NC(ncmpi_def_var_fill(file, variable, 0, &(int){FILL}));
    NC(ncmpi_def_var(file, "records", NC_INT, 2, (int[]){record, column}, &variable));
    NC(ncmpi_def_var_fill(file, variable, 0, &(int){FILL}));
    NC(ncmpi_enddef(file));
    if (must_sync)
        meet(file);
    return file;
}

static void put(int file, enum variable variable, int seed, struct slab slab)
{
    int *values = make_values(seed, slab);
    NC(ncmpi_put_vara_int_all(file, variable, START(slab), COUNT(slab), values));
    free(values);
}

static void expect(int file, enum variable variable, int seed, struct slab slab)
{
    int *values = blank_values(slab);
    NC(ncmpi_get_vara_int_all(file, variable, START(slab), COUNT(slab), values));
    expect_values(variable == FIXED ? "fixed" : "records", seed, slab, values);
}

/* Returns the file, still open. */
static int check_values(const char *path, int bottom_seed, MPI_Offset record_count)
{
    int file;
    MPI_Offset found;
    NC(ncmpi_open(MPI_COMM_WORLD, path, NC_NOWRITE, MPI_INFO_NULL, &file));
    expect(file, FIXED, 1, top);
    expect(file, FIXED, bottom_seed, bottom);
    NC(ncmpi_inq_dimlen(file, 0, &found));
    REQUIRE(found == record_count);
    if (record_count)
        expect(file, RECORDS, 3, records);
    return file;
}

static void write_checkpoint(const char *path)
{
    int file = create_file(path);
    put(file, FIXED, 1, rows_of(top, 0));
    put(file, FIXED, 2, rows_of(bottom, 0));
    NC(ncmpi_close(file));
}

static void check_checkpoint(const char *path)
{
    NC(ncmpi_close(check_values(path, 2, 0)));
}

static void write_fill(const char *path)
{
    int file = create_file(path);
    put(file, FIXED, 1, columns_of(top, 0));
    for (int record = 0; record < RECORD_COUNT; record++) {
        NC(ncmpi_fill_var_rec(file, RECORDS, record));
        meet(file);
        put(file, RECORDS, 3, columns_of((struct slab){(size_t)record, 0, 1, whole.columns}, 1));
    }
    meet(file);
    expect(file, FIXED, 1, rows_of(top, 1));
    NC(ncmpi_close(file));
}

static void check_fill(const char *path)
{
    NC(ncmpi_close(check_values(path, FILL, RECORD_COUNT)));
}

/* The header outgrows its room, so PnetCDF reads all the data and moves it. */
static void write_redef(const char *path)
{
    static char history[HISTORY_SIZE];
    memset(history, 'h', sizeof history);
    int file = create_file(path);
    put(file, FIXED, 1, columns_of(top, 0));
    put(file, RECORDS, 3, columns_of(records, 0));
    if (must_sync)
        meet(file);
    NC(ncmpi_redef(file));
    NC(ncmpi_put_att_text(file, NC_GLOBAL, "history", sizeof history, history));
    NC(ncmpi_enddef(file));
    meet(file);
    put(file, FIXED, 2, columns_of(bottom, 1));
    NC(ncmpi_close(file));
}

static void check_redef(const char *path)
{
    static char history[HISTORY_SIZE + 1];
    int file = check_values(path, 2, RECORD_COUNT);
    NC(ncmpi_get_att_text(file, NC_GLOBAL, "history", history));
    REQUIRE(strspn(history, "h") == HISTORY_SIZE);
    NC(ncmpi_close(file));
}

/* In independent mode each rank opens the file again, alone. Through that handle it reads and
 * overwrites what the others wrote through the first. */
static void write_independent(const char *path)
{
    int file = create_file(path);
    put(file, FIXED, 1, columns_of(whole, 0));
    meet(file);
    NC(ncmpi_begin_indep_data(file));
    struct slab slab = rows_of(top, 1);
    int *values = blank_values(slab);
    NC(ncmpi_get_vara_int(file, FIXED, START(slab), COUNT(slab), values));
    expect_values("fixed", 1, slab, values);
    slab = columns_of(bottom, 1);
    values = make_values(2, slab);
    NC(ncmpi_put_vara_int(file, FIXED, START(slab), COUNT(slab), values));
    free(values);
    NC(ncmpi_end_indep_data(file));
    meet(file);
    expect(file, FIXED, 2, rows_of(bottom, 0));
    put(file, RECORDS, 3, columns_of(records, 0));
    NC(ncmpi_close(file));
}

/* Several requests become one collective write, with indexed types in memory and in the view. */
static void write_nonblocking(const char *path)
{
    int file = create_file(path);
    struct slab slabs[] = {columns_of(top, 0), rows_of(bottom, 1), columns_of(records, 2)};
    int *values[3], requests[3], statuses[3];
    for (int i = 0; i < 3; i++) {
        values[i] = make_values(i + 1, slabs[i]);
        NC(ncmpi_iput_vara_int(file, i < 2 ? FIXED : RECORDS, START(slabs[i]), COUNT(slabs[i]),
                               values[i], &requests[i]));
    }
    NC(ncmpi_wait_all(file, 3, requests, statuses));
    for (int i = 0; i < 3; i++) {
        NC(statuses[i]);
        free(values[i]);
    }
    NC(ncmpi_close(file));
}

static void check_written(const char *path)
{
    NC(ncmpi_close(check_values(path, 2, RECORD_COUNT)));
}

/* Rank 0 gets rid of the first, longer file with a POSIX call. */
static void write_clobber(const char *path)
{
    int file = create_file(path);
    put(file, FIXED, 8, rows_of(whole, 0));
    put(file, RECORDS, 9, columns_of(records, 0));
    NC(ncmpi_close(file));
    file = create_file(path);
    put(file, FIXED, 1, columns_of(top, 0));
    NC(ncmpi_close(file));
}

static void check_clobber(const char *path)
{
    NC(ncmpi_close(check_values(path, FILL, 0)));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"checkpoint", write_checkpoint, check_checkpoint},
        {"fill", write_fill, check_fill},
        {"redef", write_redef, check_redef},
        {"independent", write_independent, check_written},
        {"nonblocking", write_nonblocking, check_written},
        {"clobber", write_clobber, check_clobber},
        {0},
    };
    return run_scenarios(argc, argv, scenarios, ".nc");
}
