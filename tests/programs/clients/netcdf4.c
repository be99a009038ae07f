/* netCDF-4 on parallel HDF5. See client.h. */
#include "tests/programs/clients/client.h"

#include <netcdf.h>
#include <netcdf_par.h>
#include <stdlib.h>

#define NC(call) succeed((call), __LINE__)

static const struct slab whole = {0, 0, 24, 1200}, tall = {0, 0, 240, 1200};
static const struct slab top = {0, 0, 16, 1200}, bottom = {16, 0, 8, 1200};

static void succeed(int status, int line)
{
    if (status != NC_NOERR)
        give_up(__FILE__, line, nc_strerror(status));
}

static void meet(int file)
{
    if (must_sync)
        NC(nc_sync(file));
    MPI_Barrier(MPI_COMM_WORLD);
    if (must_sync)
        NC(nc_sync(file));
}

/* Every file has one variable, whose id is 0. */
static int create_file(const char *path, size_t rows, bool compressed)
{
    int file, dimensions[2], variable;
    NC(nc_create_par(path, NC_NETCDF4 | NC_CLOBBER, MPI_COMM_WORLD, MPI_INFO_NULL, &file));
    NC(nc_def_dim(file, "row", rows, &dimensions[0]));
    NC(nc_def_dim(file, "column", whole.columns, &dimensions[1]));
    NC(nc_def_var(file, "data", NC_INT, 2, dimensions, &variable));
    NC(nc_def_var_fill(file, variable, NC_FILL, &(int){FILL}));
    if (compressed)
        NC(nc_def_var_deflate(file, variable, 1, 1, 1));
    NC(nc_enddef(file));
    NC(nc_var_par_access(file, variable, NC_COLLECTIVE));
    return file;
}

static void put(int file, int seed, struct slab slab)
{
    int *values = make_values(seed, slab);
    NC(nc_put_vara_int(file, 0, (size_t[]){slab.row, slab.column},
                       (size_t[]){slab.rows, slab.columns}, values));
    free(values);
}

static void expect(int file, int seed, struct slab slab)
{
    int *values = blank_values(slab);
    NC(nc_get_vara_int(file, 0, (size_t[]){slab.row, slab.column},
                       (size_t[]){slab.rows, slab.columns}, values));
    expect_values("data", seed, slab, values);
}

static void check_parts(const char *path, int bottom_seed)
{
    int file;
    size_t rows;
    NC(nc_open(path, NC_NOWRITE, &file));
    NC(nc_inq_dimlen(file, 0, &rows));
    REQUIRE(rows == whole.rows);
    expect(file, 1, top);
    expect(file, bottom_seed, bottom);
    NC(nc_close(file));
}

static void check_filled(const char *path)
{
    check_parts(path, FILL);
}

static void check_written(const char *path)
{
    check_parts(path, 2);
}

static void write_checkpoint(const char *path)
{
    int file = create_file(path, whole.rows, false);
    put(file, 1, rows_of(top, 0));
    put(file, 2, rows_of(bottom, 0));
    NC(nc_close(file));
}

/* The calls of netCDF4-python with its defaults: rank 0 fills, and all then write independently. */
static void write_rows(const char *path)
{
    int file = create_file(path, tall.rows, false);
    NC(nc_var_par_access(file, 0, NC_INDEPENDENT));
    put(file, 1, rows_of(tall, 0));
    NC(nc_close(file));
}

static void check_rows(const char *path)
{
    int file;
    NC(nc_open(path, NC_NOWRITE, &file));
    expect(file, 1, tall);
    NC(nc_close(file));
}

static void write_fixed(const char *path)
{
    int file = create_file(path, whole.rows, false);
    put(file, 1, columns_of(top, 0));
    meet(file);
    expect(file, 1, rows_of(top, 1));
    NC(nc_close(file));
}

/* Each new record is filled by one rank, and then overwritten by all. */
static void put_records(int file, int seed, struct slab slab)
{
    for (size_t row = slab.row; row < slab.row + slab.rows; row++)
        put(file, seed, columns_of((struct slab){row, 0, 1, slab.columns}, (int)row));
}

static void write_records(const char *path)
{
    int file = create_file(path, NC_UNLIMITED, false);
    put_records(file, 1, top);
    put_records(file, 2, bottom);
    meet(file);
    expect(file, 2, columns_of(bottom, 1));
    NC(nc_close(file));
}

static void write_compressed(const char *path)
{
    int file = create_file(path, whole.rows, true);
    put(file, 1, columns_of(whole, 0));
    meet(file);
    put(file, 2, columns_of(bottom, 1));
    NC(nc_close(file));
}

/* netCDF reads the start of the file with POSIX calls before it lets MPI open it. */
static void write_reopen(const char *path)
{
    int file = create_file(path, NC_UNLIMITED, false);
    put(file, 1, columns_of(top, 0));
    NC(nc_close(file));
    NC(nc_open_par(path, NC_WRITE, MPI_COMM_WORLD, MPI_INFO_NULL, &file));
    NC(nc_var_par_access(file, 0, NC_COLLECTIVE));
    expect(file, 1, rows_of(top, 1));
    put(file, 2, columns_of(bottom, 0));
    NC(nc_close(file));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"checkpoint", write_checkpoint, check_written},
        {"rows", write_rows, check_rows},
        {"fixed", write_fixed, check_filled},
        {"records", write_records, check_written},
        {"compressed", write_compressed, check_written},
        {"reopen", write_reopen, check_written},
        {0},
    };
    return run_scenarios(argc, argv, scenarios, ".nc4");
}
