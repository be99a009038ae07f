/* The pattern "hdf5": `pieces` contiguous datasets, each written in one collective call. */
#include "tests/bench/job.h"

#include <hdf5.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static hid_t file;

/* HDF5 has already printed its own account of a failure. */
static hid_t must(hid_t result)
{
    if (result < 0)
        die("an HDF5 call failed");
    return result;
}

static int64_t slab_words(const struct job *job)
{
    return job->size / job->pieces / job->ranks / WORD;
}

static struct name dataset_name(int64_t piece)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "field%" PRId64, piece);
    return name;
}

static void plan(struct job *job)
{
    job->size = round_to(job->size, job->pieces * job->ranks * WORD);
}

static void fill(const struct job *job)
{
    uint64_t *words = buffer_of(job->size / job->ranks);
    int64_t slab = slab_words(job);
    for (int64_t piece = 0; piece < job->pieces; piece++)
        for (int64_t i = 0; i < slab; i++)
            *words++ = word_at(job, piece, job->rank * slab + i);
}

static void open_file(const struct job *job)
{
    hid_t access = must(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    file = must(H5Fcreate(name_of(job, -1).text, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    must(H5Pclose(access));
}

static void write_file(const struct job *job)
{
    hsize_t slab = (hsize_t)slab_words(job);
    hsize_t whole = slab * (hsize_t)job->ranks, start = slab * (hsize_t)job->rank;
    hid_t memory = must(H5Screate_simple(1, &slab, NULL));
    hid_t space = must(H5Screate_simple(1, &whole, NULL));
    hid_t transfer = must(H5Pcreate(H5P_DATASET_XFER));
    must(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE));
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &slab, NULL));
    for (int64_t piece = 0; piece < job->pieces; piece++) {
        hid_t dataset = must(H5Dcreate2(file, dataset_name(piece).text, H5T_NATIVE_UINT64, space,
                                        H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        must(H5Dwrite(dataset, H5T_NATIVE_UINT64, memory, space, transfer,
                      buffer_of(job->size / job->ranks) + piece * slab_words(job)));
        must(H5Dclose(dataset));
    }
    must(H5Pclose(transfer));
    must(H5Sclose(space));
    must(H5Sclose(memory));
}

static void sync_file(const struct job *job)
{
    if (H5Fflush(file, H5F_SCOPE_GLOBAL) < 0)
        die("cannot flush %s", job->path);
}

static void close_file(const struct job *job)
{
    if (H5Fclose(file) < 0)
        die("cannot close %s", job->path);
}

static void check(const struct job *job)
{
    hsize_t whole = (hsize_t)slab_words(job) * (hsize_t)job->ranks;
    uint64_t *words = buffer_of((int64_t)whole * WORD);
    hid_t memory = must(H5Screate_simple(1, &whole, NULL));
    file = must(H5Fopen(name_of(job, -1).text, H5F_ACC_RDONLY, H5P_DEFAULT));
    for (int64_t piece = 0; piece < job->pieces; piece++) {
        hid_t dataset = must(H5Dopen2(file, dataset_name(piece).text, H5P_DEFAULT));
        must(H5Dread(dataset, H5T_NATIVE_UINT64, memory, H5S_ALL, H5P_DEFAULT, words));
        must(H5Dclose(dataset));
        for (int64_t i = 0; i < (int64_t)whole; i++)
            if (words[i] != word_at(job, piece, i))
                die("%s is wrong at element %" PRId64, dataset_name(piece).text, i);
    }
    must(H5Sclose(memory));
    close_file(job);
}

const struct writer *writer_for(const char *pattern)
{
    static const struct writer hdf5 = {plan,      fill,       open_file, write_file,
                                       sync_file, close_file, check};
    return strcmp(pattern, "hdf5") ? NULL : &hdf5;
}
