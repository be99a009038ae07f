/* Parallel HDF5. See client.h. */
#include "tests/programs/clients/client.h"

#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>

#define H5(call) REQUIRE((call) >= 0)

enum { SMALL_DATASETS = 60 };

/* Four ranks get over 1 MiB each of `large`. */
static const struct slab large = {0, 0, 960, 1200}, whole = {0, 0, 240, 300};
static const struct slab top = {0, 0, 170, 300}, bottom = {170, 0, 70, 300};
static const struct slab tiny = {0, 0, 4, 24};

enum shape { CONTIGUOUS = 0, CHUNKED = 1, FILLED = 2, COMPRESSED = 4 };

/* Without times in the objects, two runs give the same bytes. */
static hid_t timeless(hid_t class)
{
    hid_t properties = H5Pcreate(class);
    H5(H5Pset_obj_track_times(properties, false));
    return properties;
}

/* A cache this small writes metadata out early, and reads back what other ranks wrote. */
static void shrink_metadata_cache(hid_t access)
{
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5(H5Pget_mdc_config(access, &config));
    config.set_initial_size = true;
    config.initial_size = config.min_size = config.max_size = 4096;
    config.dirty_bytes_threshold = 2048;
    config.incr_mode = H5C_incr__off;
    config.flash_incr_mode = H5C_flash_incr__off;
    config.decr_mode = H5C_decr__off;
    H5(H5Pset_mdc_config(access, &config));
}

static hid_t create_file(const char *path, bool small_cache)
{
    hid_t creation = timeless(H5P_FILE_CREATE), access = H5Pcreate(H5P_FILE_ACCESS);
    H5(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    if (small_cache)
        shrink_metadata_cache(access);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    H5(file);
    H5(H5Pclose(access));
    H5(H5Pclose(creation));
    return file;
}

/* Through HDF5's POSIX driver. */
static hid_t open_file(const char *path)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    H5(file);
    return file;
}

static void meet(hid_t file)
{
    if (must_sync)
        H5(H5Fflush(file, H5F_SCOPE_GLOBAL));
    MPI_Barrier(MPI_COMM_WORLD);
    if (must_sync)
        H5(H5Fflush(file, H5F_SCOPE_GLOBAL));
}

static void create_dataset(hid_t file, const char *name, struct slab size, unsigned shape)
{
    hsize_t extent[] = {size.rows, size.columns}, limit[] = {H5S_UNLIMITED, size.columns};
    hid_t creation = timeless(H5P_DATASET_CREATE);
    if (shape & CHUNKED) /* Chunks straddle the ranks' slabs. */
        H5(H5Pset_chunk(creation, 2, (hsize_t[]){50, 70}));
    if (shape & FILLED)
        H5(H5Pset_fill_value(creation, H5T_NATIVE_INT, &(int){FILL}));
    if (shape & COMPRESSED)
        H5(H5Pset_deflate(creation, 1));
    hid_t space = H5Screate_simple(2, extent, shape & CHUNKED ? limit : NULL);
    H5(H5Dclose(H5Dcreate2(file, name, H5T_NATIVE_INT, space, H5P_DEFAULT, creation, H5P_DEFAULT)));
    H5(H5Sclose(space));
    H5(H5Pclose(creation));
    if (must_sync)
        meet(file);
}

enum transfer { WRITE_ALL, WRITE_ALONE, READ_ALONE };

static void transfer(hid_t file, const char *name, struct slab slab, enum transfer how, int *values)
{
    hsize_t start[] = {slab.row, slab.column}, count[] = {slab.rows, slab.columns};
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT), properties = H5Pcreate(H5P_DATASET_XFER);
    hid_t space = H5Dget_space(dataset), memory = H5Screate_simple(2, count, NULL);
    H5(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
    if (how == WRITE_ALL)
        H5(H5Pset_dxpl_mpio(properties, H5FD_MPIO_COLLECTIVE));
    if (how == READ_ALONE)
        H5(H5Dread(dataset, H5T_NATIVE_INT, memory, space, properties, values));
    else
        H5(H5Dwrite(dataset, H5T_NATIVE_INT, memory, space, properties, values));
    H5(H5Sclose(memory));
    H5(H5Sclose(space));
    H5(H5Pclose(properties));
    H5(H5Dclose(dataset));
}

static void put(hid_t file, const char *name, int seed, struct slab slab, enum transfer how)
{
    int *values = make_values(seed, slab);
    transfer(file, name, slab, how, values);
    free(values);
}

static void expect(hid_t file, const char *name, int seed, struct slab slab)
{
    int *values = blank_values(slab);
    transfer(file, name, slab, READ_ALONE, values);
    expect_values(name, seed, slab, values);
}

static void write_checkpoint(const char *path)
{
    hid_t file = create_file(path, false);
    create_dataset(file, "data", whole, CONTIGUOUS);
    put(file, "data", 1, rows_of(whole, 0), WRITE_ALL);
    H5(H5Fflush(file, H5F_SCOPE_GLOBAL));
    H5(H5Fclose(file));
}

static void check_checkpoint(const char *path)
{
    hid_t file = open_file(path);
    expect(file, "data", 1, whole);
    H5(H5Fclose(file));
}

static void write_contiguous(const char *path)
{
    hid_t file = create_file(path, false);
    create_dataset(file, "rows", large, CONTIGUOUS);
    create_dataset(file, "columns", whole, CONTIGUOUS);
    put(file, "rows", 1, rows_of(large, 0), WRITE_ALL);
    put(file, "columns", 2, columns_of(whole, 0), WRITE_ALL);
    meet(file);
    expect(file, "columns", 2, rows_of(whole, 1));
    H5(H5Fclose(file));
}

static void check_contiguous(const char *path)
{
    hid_t file = open_file(path);
    expect(file, "rows", 1, large);
    expect(file, "columns", 2, whole);
    H5(H5Fclose(file));
}

static void write_chunked(const char *path)
{
    hid_t file = create_file(path, false);
    create_dataset(file, "data", top, CHUNKED);
    put(file, "data", 1, columns_of(top, 0), WRITE_ALL);
    hid_t dataset = H5Dopen2(file, "data", H5P_DEFAULT);
    H5(H5Dset_extent(dataset, (hsize_t[]){whole.rows, whole.columns}));
    H5(H5Dclose(dataset));
    meet(file);
    put(file, "data", 2, columns_of(bottom, 1), WRITE_ALL);
    meet(file);
    expect(file, "data", 1, rows_of(top, 1));
    H5(H5Fclose(file));
}

static void check_two_parts(const char *path)
{
    hid_t file = open_file(path);
    expect(file, "data", 1, top);
    expect(file, "data", 2, bottom);
    H5(H5Fclose(file));
}

/* HDF5 has one rank write the fill value where the others then put their data. */
static void write_over_fill(const char *path, enum transfer how)
{
    hid_t file = create_file(path, false);
    create_dataset(file, "plain", whole, FILLED);
    put(file, "plain", 1, columns_of(top, 0), how);
    create_dataset(file, "chunks", whole, FILLED | CHUNKED);
    put(file, "chunks", 2, rows_of(top, 1), how);
    meet(file);
    expect(file, "plain", 1, rows_of(top, 1));
    expect(file, "chunks", FILL, rows_of(bottom, 0));
    H5(H5Fclose(file));
}

static void write_fill(const char *path)
{
    write_over_fill(path, WRITE_ALL);
}

static void write_independent(const char *path)
{
    write_over_fill(path, WRITE_ALONE);
}

static void check_fill(const char *path)
{
    hid_t file = open_file(path);
    expect(file, "plain", 1, top);
    expect(file, "plain", FILL, bottom);
    expect(file, "chunks", 2, top);
    expect(file, "chunks", FILL, bottom);
    H5(H5Fclose(file));
}

/* The second write makes ranks read, inflate and move chunks that others wrote. */
static void write_compressed(const char *path)
{
    hid_t file = create_file(path, false);
    create_dataset(file, "data", whole, CHUNKED | COMPRESSED | FILLED);
    put(file, "data", 1, columns_of(whole, 0), WRITE_ALL);
    meet(file);
    put(file, "data", 2, columns_of(bottom, 1), WRITE_ALL);
    meet(file);
    expect(file, "data", 2, rows_of(bottom, 0));
    H5(H5Fclose(file));
}

static const char *small_name(int number)
{
    static char name[32];
    snprintf(name, sizeof name, "small-%d", number);
    return name;
}

static void write_small(const char *path)
{
    hid_t file = create_file(path, !must_sync);
    for (int i = 1; i <= SMALL_DATASETS; i++) {
        create_dataset(file, small_name(i), tiny, CONTIGUOUS);
        put(file, small_name(i), i, columns_of(tiny, i), WRITE_ALL);
        if (i == SMALL_DATASETS / 2)
            H5(H5Fflush(file, H5F_SCOPE_GLOBAL));
    }
    meet(file);
    expect(file, small_name(SMALL_DATASETS), SMALL_DATASETS, tiny);
    H5(H5Fclose(file));
}

static void check_small(const char *path)
{
    hid_t file = open_file(path);
    for (int i = 1; i <= SMALL_DATASETS; i++)
        expect(file, small_name(i), i, tiny);
    H5(H5Fclose(file));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"checkpoint", write_checkpoint, check_checkpoint},
        {"contiguous", write_contiguous, check_contiguous},
        {"chunked", write_chunked, check_two_parts},
        {"fill", write_fill, check_fill},
        {"independent", write_independent, check_fill},
        {"compressed", write_compressed, check_two_parts},
        {"small", write_small, check_small},
        {0},
    };
    return run_scenarios(argc, argv, scenarios, ".h5");
}
