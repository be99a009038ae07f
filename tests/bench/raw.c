/* The patterns on one shared file. Every one covers it exactly once, with the calls of the job's
 * style.
 *
 *   interleaved   one call for each block; the ranks' blocks alternate
 *   strided       the same, from memory that has a gap after every 64 bytes
 *   write-read    the same, and after each call an independent read of that block
 *   read          reads what `interleaved` wrote
 *   sequential    one call for each block; each rank has one part of the file
 *   view          the blocks of `interleaved` through a view, in one call
 *   subarray      a 3-D array of doubles, cut first along its fastest axis, in one call
 *   extents       pieces of 8 and 16 bytes in turn, so that no stride describes them, in one call
 */
#include "tests/bench/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum pattern { INTERLEAVED, STRIDED, WRITE_READ, READ, SEQUENTIAL, VIEW, SUBARRAY, EXTENTS };
enum { PIECE_WORDS = 8, SIDE = 128, TILE_WORDS = 3 };

static enum pattern pattern;
static MPI_File file;
static int64_t grid[3]; /* ranks along z, y and x */

void must(int code, const char *what)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    if (code != MPI_SUCCESS && MPI_Error_string(code, text, &length) == MPI_SUCCESS)
        die("%s: %s", what, text);
    if (code != MPI_SUCCESS)
        die("%s: error %d", what, code);
}

void check_words(const struct job *job, const char *path, int64_t number, int64_t start,
                 int64_t bytes, int64_t file_size)
{
    static uint64_t words[MIB / WORD];
    struct stat about;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || fstat(fd, &about) < 0)
        die("cannot read %s: %s", path, strerror(errno));
    if (about.st_size != file_size)
        die("%s has %" PRId64 " bytes, not %" PRId64, path, (int64_t)about.st_size, file_size);
    for (int64_t at = 0; at < bytes; at += MIB) {
        int64_t length = MIN(bytes - at, MIB);
        if (pread(fd, words, (size_t)length, start + at) != length)
            die("a read of %s failed or was short", path);
        for (int64_t i = 0; i < length / WORD; i++)
            if (words[i] != word_at(job, number, at / WORD + i))
                die("%s is wrong at byte %" PRId64, path, start + at + i * WORD);
    }
    close(fd);
}

static int64_t rank_words(const struct job *job)
{
    return job->size / job->ranks / WORD;
}

static bool has_view(void)
{
    return pattern == VIEW || pattern == SUBARRAY || pattern == EXTENTS;
}

static void plan(struct job *job)
{
    style_choose(job);
    int64_t unit = pattern == SUBARRAY  ? SIDE * SIDE * WORD
                   : pattern == EXTENTS ? TILE_WORDS * WORD
                                        : job->block;
    job->size = round_to(job->size, job->ranks * unit);
    if (rank_words(job) > INT32_MAX || (pattern == STRIDED && job->block % (PIECE_WORDS * WORD)))
        die("the size or the block does not suit the pattern");
    grid[0] = grid[1] = grid[2] = 1;
    for (int64_t left = job->ranks, factor = 2, axis = 2; left > 1; axis = (axis + 2) % 3) {
        while (left % factor)
            factor++;
        grid[axis] *= factor;
        left /= factor;
    }
}

static void corner_of(const struct job *job, int sizes[3], int starts[3])
{
    sizes[0] = (int)(rank_words(job) / SIDE / SIDE);
    sizes[1] = sizes[2] = SIDE;
    for (int64_t axis = 2, rest = job->rank; axis >= 0; rest /= grid[axis--])
        starts[axis] = (int)(rest % grid[axis]) * sizes[axis];
}

/* Where in the file, in words, this rank's word number `i` belongs. */
static int64_t place_of(const struct job *job, const int starts[3], int64_t i)
{
    if (pattern == SUBARRAY) {
        int64_t z = starts[0] + i / SIDE / SIDE, y = starts[1] + i / SIDE % SIDE;
        return (z * grid[1] * SIDE + y) * grid[2] * SIDE + starts[2] + i % SIDE;
    }
    if (pattern == EXTENTS) {
        int64_t tile = i / TILE_WORDS * TILE_WORDS * job->ranks, within = i % TILE_WORDS;
        return tile + (within ? job->ranks + 2 * job->rank + within - 1 : job->rank);
    }
    int64_t block = pattern == SEQUENTIAL ? rank_words(job) : job->block / WORD;
    return (i / block * job->ranks + job->rank) * block + i % block;
}

static uint64_t *buffer(const struct job *job)
{
    return buffer_of(rank_words(job) * WORD * (pattern == STRIDED ? 2 : 1) + job->block);
}

static void fill(const struct job *job)
{
    int sizes[3], starts[3];
    uint64_t *words = buffer(job);
    corner_of(job, sizes, starts);
    for (int64_t i = 0, count = rank_words(job); i < count; i++)
        words[pattern == STRIDED ? 2 * i - i % PIECE_WORDS : i] =
            pattern == READ ? 1 : word_at(job, -1, place_of(job, starts, i));
}

static MPI_Datatype make_filetype(const struct job *job)
{
    MPI_Datatype type, tile;
    if (pattern == SUBARRAY) {
        int whole[3], sizes[3], starts[3];
        corner_of(job, sizes, starts);
        for (int axis = 0; axis < 3; axis++)
            whole[axis] = sizes[axis] * (int)grid[axis];
        MPI_Type_create_subarray(3, whole, sizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    } else if (pattern == VIEW) {
        int block = (int)(job->block / WORD);
        MPI_Type_vector((int)(rank_words(job) / block), block, block * (int)job->ranks, MPI_DOUBLE,
                        &type);
    } else {
        int places[] = {(int)job->rank, (int)(job->ranks + 2 * job->rank)};
        MPI_Type_indexed(2, (int[]){1, 2}, places, MPI_DOUBLE, &tile);
        MPI_Type_create_resized(tile, 0, job->ranks * TILE_WORDS * WORD, &type);
        MPI_Type_free(&tile);
    }
    MPI_Type_commit(&type);
    return type;
}

static void open_file(const struct job *job)
{
    int mode = pattern == READ ? MPI_MODE_RDONLY : MPI_MODE_CREATE | MPI_MODE_RDWR;
    style_open(job, mode, &file);
    if (has_view()) {
        int64_t start = style_start(job) + (pattern == VIEW ? job->rank * job->block : 0);
        MPI_Datatype type = make_filetype(job);
        must(MPI_File_set_view(file, start, MPI_DOUBLE, type, "native", MPI_INFO_NULL), "set_view");
        MPI_Type_free(&type);
    }
}

static void compare(const struct job *job, const uint64_t *words, int64_t offset)
{
    for (int64_t i = 0; i < job->block / WORD; i++)
        if (words[i] != word_at(job, -1, (offset - style_start(job)) / WORD + i))
            die("read the wrong word at byte %" PRId64, offset + i * WORD);
}

static void move_block(const struct job *job, int64_t call, MPI_Datatype type)
{
    int64_t offset = style_start(job) + place_of(job, (int[3]){0}, call * job->block / WORD) * WORD;
    uint64_t *words = buffer(job) + call * job->block / WORD * (pattern == STRIDED ? 2 : 1);
    if (pattern == READ) {
        must(MPI_File_read_at_all(file, offset, words, 1, type, MPI_STATUS_IGNORE), "read");
        compare(job, words, offset);
        return;
    }
    style_write(file, offset, words, 1, type);
    if (pattern == WRITE_READ) {
        /* Its own block: natively, another node's may still be in that node's cache. */
        uint64_t *spare = buffer(job) + rank_words(job);
        must(MPI_File_read_at(file, offset, spare, 1, type, MPI_STATUS_IGNORE), "read");
        if (memcmp(spare, words, (size_t)job->block) != 0)
            die("read a wrong block back at byte %" PRId64, offset);
    }
}

static void write_file(const struct job *job)
{
    if (has_view()) {
        style_write(file, 0, buffer(job), (int)rank_words(job), MPI_DOUBLE);
        return;
    }
    MPI_Datatype type;
    int words = (int)(job->block / WORD);
    if (pattern == STRIDED)
        MPI_Type_vector(words / PIECE_WORDS, PIECE_WORDS, 2 * PIECE_WORDS, MPI_DOUBLE, &type);
    else
        MPI_Type_contiguous(words, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    for (int64_t call = 0; call < rank_words(job) / words; call++)
        move_block(job, call, type);
    MPI_Type_free(&type);
}

static void sync_file(const struct job *job)
{
    must(MPI_File_sync(file), job->path);
}

static void close_file(const struct job *job)
{
    style_close(job, &file);
}

const struct writer *writer_for(const char *name)
{
    static const char *const names[] = {"interleaved", "strided", "write-read", "read",
                                        "sequential",  "view",    "subarray",   "extents"};
    static const struct writer shared = {plan,      fill,       open_file,  write_file,
                                         sync_file, close_file, style_check};
    for (pattern = 0; pattern < COUNT_OF(names); pattern++)
        if (!strcmp(name, names[pattern]))
            return &shared;
    return !strcmp(name, "per-process") ? &per_process_writer
           : !strcmp(name, "pwrite")    ? &pwrite_writer
                                        : floor_writer(name);
}
