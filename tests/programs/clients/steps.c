/* A scripted MPI-IO job: each argument is one step, such as "open out" or "put 1 0 4K".
 *
 * "@R STEP" is taken by rank R alone. "! STEP" must fail, and prints the class of its error. Any
 * other failure ends the job. The table at the end lists the steps. What they write and expect is
 * the pattern of pattern.h. Marks are files in the directory $MARKS. */
#include "tests/programs/clients/pattern.h"

#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_WORDS = 8 };

static int rank, ranks;
static MPI_File file = MPI_FILE_NULL, other_file = MPI_FILE_NULL;
static MPI_Info hints;
static const char *step_text;
static char *words[MAX_WORDS]; /* the step's name, then its arguments */

static _Noreturn void give_up(const char *why, int64_t number)
{
    fprintf(stderr, "rank %d: \"%s\": %s %lld\n", rank, step_text, why, (long long)number);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

/* An argument that is left out counts as 0. */
static int64_t number(int index)
{
    return words[index] ? parse_size(words[index]) : 0;
}

static unsigned char *buffer(int64_t length)
{
    static unsigned char *bytes;
    free(bytes);
    bytes = calloc((size_t)length + 1, 1);
    if (!bytes)
        give_up("cannot allocate", length);
    return bytes;
}

static unsigned char *pattern(int64_t seed, int64_t offset, int64_t length)
{
    unsigned char *bytes = buffer(length);
    pattern_fill(bytes, seed, offset, length);
    return bytes;
}

static void expect_pattern(const unsigned char *bytes, int64_t seed, int64_t offset, int64_t length)
{
    int64_t wrong = pattern_mismatch(bytes, seed, offset, length);
    if (wrong >= 0)
        give_up("wrong byte at", offset + wrong);
}

/* Frees `type`, unless it is MPI_BYTE. */
static void set_view(int64_t offset, MPI_Datatype type)
{
    if (type != MPI_BYTE)
        MPI_Type_commit(&type);
    int code = MPI_File_set_view(file, offset, MPI_BYTE, type, "native", MPI_INFO_NULL);
    if (code != MPI_SUCCESS)
        give_up("cannot set the view: code", code);
    if (type != MPI_BYTE)
        MPI_Type_free(&type);
}

/* Of every `ranks` blocks from `offset` on, the view shows the first. */
static void view_blocks(int64_t offset, int64_t block)
{
    MPI_Datatype bytes, tile;
    MPI_Type_contiguous((int)block, MPI_BYTE, &bytes);
    MPI_Type_create_resized(bytes, 0, block * ranks, &tile);
    MPI_Type_free(&bytes);
    set_view(offset, tile);
}

static int write_through_view(const unsigned char *bytes, int64_t length)
{
    int code = MPI_File_write_all(file, bytes, (int)length, MPI_BYTE, MPI_STATUS_IGNORE);
    set_view(0, MPI_BYTE);
    return code;
}

static int interleave(void)
{
    int64_t block = number(3), count = number(4);
    int64_t first = number(2) + (rank + number(5)) % ranks * block;
    unsigned char *bytes = buffer(block * count);
    for (int64_t i = 0; i < count; i++)
        pattern_fill(bytes + i * block, number(1), first + i * ranks * block, block);
    view_blocks(first, block);
    return write_through_view(bytes, block * count);
}

static int64_t view_start, view_block;

static int keep_view(void)
{
    view_block = number(2);
    view_start = number(1) + (rank + number(3)) % ranks * view_block;
    if (view_block)
        view_blocks(view_start, view_block);
    else
        set_view(0, MPI_BYTE);
    return MPI_SUCCESS;
}

static int weave(void)
{
    const char *manner = words[4] ? words[4] : "";
    int64_t count = number(3), offset = number(2) * view_block;
    int size = (int)(count * view_block), code = MPI_SUCCESS;
    unsigned char *bytes = buffer(size);
    for (int64_t i = 0; i < count; i++)
        pattern_fill(bytes + i * view_block, number(1),
                     view_start + (number(2) + i) * ranks * view_block, view_block);
    if (strcmp(manner, "all") == 0)
        return MPI_File_write_at_all(file, offset, bytes, size, MPI_BYTE, MPI_STATUS_IGNORE);
    if (strcmp(manner, "nonblocking") == 0) {
        MPI_Request request;
        code = MPI_File_iwrite_at_all(file, offset, bytes, size, MPI_BYTE, &request);
        return code == MPI_SUCCESS ? MPI_Wait(&request, MPI_STATUS_IGNORE) : code;
    }
    int length = strcmp(manner, "singly") == 0 ? (int)view_block : size;
    for (int done = 0; done < size && code == MPI_SUCCESS; done += length)
        code = MPI_File_write_at(file, offset + done, bytes + done, length, MPI_BYTE,
                                 MPI_STATUS_IGNORE);
    return code;
}

static int scatter(void)
{
    enum { PIECES = 5, SIZE = 1024 };
    MPI_Aint places[PIECES];
    unsigned char *bytes = buffer((int64_t)PIECES * SIZE);
    for (int64_t i = 0; i < PIECES; i++) {
        places[i] = i * number(2) + i * i * number(3);
        pattern_fill(bytes + i * SIZE, number(1), places[i], SIZE);
    }
    MPI_Datatype pieces;
    MPI_Type_create_hindexed_block(PIECES, SIZE, places, MPI_BYTE, &pieces);
    set_view(0, pieces);
    return write_through_view(bytes, (int64_t)PIECES * SIZE);
}

static int cube(void)
{
    int side = (int)number(2), grid[3] = {0}, sizes[3] = {side, side, side}, parts[3], starts[3];
    MPI_Dims_create(ranks, 3, grid);
    /* The fastest axis is cut the most, which interleaves the ranks as finely as can be. */
    for (int axis = 0, rest = rank; axis < 3; rest /= grid[2 - axis], axis++) {
        parts[axis] = side / grid[2 - axis];
        starts[axis] = rest % grid[2 - axis] * parts[axis];
    }
    int64_t row = parts[2] * 8L, rows = (int64_t)parts[0] * parts[1];
    unsigned char *bytes = buffer(rows * row);
    for (int64_t i = 0; i < rows; i++) {
        int64_t z = starts[0] + i / parts[1], y = starts[1] + i % parts[1];
        pattern_fill(bytes + i * row, number(1), ((z * side + y) * side + starts[2]) * 8, row);
    }
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    set_view(0, type);
    return write_through_view(bytes, rows * row);
}

/* Pieces of 1 and 2 units in turn, which no stride describes. One rank writes after the other. */
static int ragged(void)
{
    int64_t unit = number(2), tiles = number(3), extent = 3 * unit * ranks;
    MPI_Aint places[] = {rank * unit, (ranks + 2L * rank) * unit};
    unsigned char *bytes = buffer(3 * unit * tiles);
    for (int64_t i = 0; i < tiles; i++) {
        pattern_fill(bytes + 3 * i * unit, number(1), i * extent + places[0], unit);
        pattern_fill(bytes + (3 * i + 1) * unit, number(1), i * extent + places[1], 2 * unit);
    }
    MPI_Datatype pieces, tile;
    MPI_Type_create_hindexed(2, (int[]){(int)unit, 2 * (int)unit}, places, MPI_BYTE, &pieces);
    MPI_Type_create_resized(pieces, 0, extent, &tile);
    MPI_Type_free(&pieces);
    set_view(0, tile);
    int code = MPI_SUCCESS;
    for (int turn = 0; turn < ranks; turn++) {
        if (turn == rank)
            code =
                MPI_File_write(file, bytes, (int)(3 * unit * tiles), MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    set_view(0, MPI_BYTE);
    return code;
}

/* The file is a row of segments, in each of which every rank has one block. */
static int write_segments(bool view, bool collective)
{
    int64_t block = number(2), transfer = number(3), segments = number(4);
    int code = MPI_SUCCESS;
    if (view)
        view_blocks(rank * block, block);
    for (int64_t done = 0; done < segments * block && code == MPI_SUCCESS; done += transfer) {
        int64_t offset = (done / block * ranks + rank) * block + done % block;
        code = (collective ? MPI_File_write_at_all : MPI_File_write_at)(
            file, view ? done : offset, pattern(number(1), offset, transfer), (int)transfer,
            MPI_BYTE, MPI_STATUS_IGNORE);
    }
    if (view)
        set_view(0, MPI_BYTE);
    return code;
}

static int segments(void)
{
    return write_segments(false, true);
}

static int segments_in_view(void)
{
    return write_segments(true, true);
}

static int segments_alone(void)
{
    return write_segments(false, false);
}

static int put(void)
{
    return (strcmp(words[0], "put-all") == 0 ? MPI_File_write_at_all : MPI_File_write_at)(
        file, number(2), pattern(number(1), number(2), number(3)), (int)number(3), MPI_BYTE,
        MPI_STATUS_IGNORE);
}

static int get_nonblocking(void)
{
    unsigned char *bytes = buffer(number(3));
    MPI_Request request;
    int code = MPI_File_iread_at_all(file, number(2), bytes, (int)number(3), MPI_BYTE, &request);
    if (code == MPI_SUCCESS && (code = MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_SUCCESS)
        expect_pattern(bytes, number(1), number(2), number(3));
    return code;
}

static int get(void)
{
    unsigned char *bytes = buffer(number(3));
    int code = (strcmp(words[0], "get-all") == 0 ? MPI_File_read_at_all : MPI_File_read_at)(
        file, number(2), bytes, (int)number(3), MPI_BYTE, MPI_STATUS_IGNORE);
    if (code == MPI_SUCCESS)
        expect_pattern(bytes, number(1), number(2), number(3));
    return code;
}

static int expect_size(void)
{
    MPI_Offset size;
    int code = MPI_File_get_size(file, &size);
    if (code == MPI_SUCCESS && size != number(1))
        give_up("the size is", size);
    return code;
}

static int resize(void)
{
    return MPI_File_set_size(file, number(1));
}

static int hint(void)
{
    return MPI_Info_set(hints, words[1], words[2]);
}

static int show_hint(void)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL + 1] = "";
    int found, code = MPI_File_get_info(file, &info);
    if (code != MPI_SUCCESS)
        return code;
    MPI_Info_get(info, words[1], MPI_MAX_INFO_VAL, value, &found);
    printf("%s=%s\n", words[1], value);
    return MPI_Info_free(&info);
}

/* Ranks 0 and 1. */
static MPI_Comm make_pair(void)
{
    MPI_Group world, two;
    MPI_Comm pair;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, 1}, &two);
    MPI_Comm_create_group(MPI_COMM_WORLD, two, 0, &pair);
    MPI_Group_free(&two);
    MPI_Group_free(&world);
    return pair;
}

static int open_file(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    if (words[2])
        comm = strcmp(words[2], "self") == 0 ? MPI_COMM_SELF : make_pair();
    int mode = MPI_MODE_RDWR | (strcmp(words[0], "create") == 0 ? MPI_MODE_CREATE : 0);
    if (strcmp(words[0], "inspect") == 0)
        mode = MPI_MODE_RDONLY;
    return MPI_File_open(comm, words[1], mode, hints, &file);
}

static int swap_files(void)
{
    MPI_File current = file;
    file = other_file;
    other_file = current;
    return MPI_SUCCESS;
}

static int sync_file(void)
{
    return MPI_File_sync(file);
}

static int close_file(void)
{
    return MPI_File_close(&file);
}

static int delete_file(void)
{
    return MPI_File_delete(words[1], MPI_INFO_NULL);
}

static int rename_file(void)
{
    return rename(words[1], words[2]) == 0 ? MPI_SUCCESS : MPI_ERR_IO;
}

static int exchange_files(void)
{
    return renameat2(AT_FDCWD, words[1], AT_FDCWD, words[2], RENAME_EXCHANGE) == 0 ? MPI_SUCCESS
                                                                                   : MPI_ERR_IO;
}

static int remove_name(void)
{
    return remove(words[1]) == 0 ? MPI_SUCCESS : MPI_ERR_IO;
}

static int read_with_stdio(void)
{
    FILE *stream = fopen(words[1], "rb");
    if (!stream)
        return MPI_ERR_IO;
    unsigned char *bytes = buffer(number(3));
    int64_t length = (int64_t)fread(bytes, 1, (size_t)number(3) + 1, stream);
    if (length != number(3))
        give_up("the size is", length);
    expect_pattern(bytes, number(2), 0, length);
    return fclose(stream) == 0 ? MPI_SUCCESS : MPI_ERR_IO;
}

static int write_with_stdio(void)
{
    FILE *stream = fopen(words[1], "wb");
    if (!stream)
        return MPI_ERR_IO;
    bool whole = fwrite(pattern(number(2), 0, number(3)), (size_t)number(3), 1, stream) == 1;
    return fclose(stream) == 0 && whole ? MPI_SUCCESS : MPI_ERR_IO;
}

static int barrier(void)
{
    return MPI_Barrier(MPI_COMM_WORLD);
}

static const char *mark_path(const char *suffix)
{
    static char path[PATH_MAX];
    const char *marks = getenv("MARKS");
    snprintf(path, sizeof path, "%s/%s%s", marks ? marks : ".", words[1], suffix);
    return path;
}

static int mark(void)
{
    return mkdir(mark_path(""), 0700) == 0 ? MPI_SUCCESS : MPI_ERR_IO;
}

static int await_path(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(5000);
    return MPI_SUCCESS;
}

static int await(void)
{
    return await_path(mark_path(""));
}

static int hold(void)
{
    barrier();
    return rank == 0 && mark() != MPI_SUCCESS ? MPI_ERR_IO : await_path(mark_path(".go"));
}

static const struct step {
    const char *name;
    int (*take)(void);
} steps[] = {
    {"hint", hint},             /* KEY VALUE: for the opens that follow */
    {"show", show_hint},        /* KEY: prints the value in force */
    {"create", open_file},      /* PATH [self|pair] */
    {"open", open_file},        /* the same without MPI_MODE_CREATE */
    {"inspect", open_file},     /* the same for reading only */
    {"swap", swap_files},       /* puts the file aside, and takes up the one that was */
    {"scatter", scatter},       /* SEED GAP GROWTH: five pieces of 1 KiB; for one rank */
    {"interleave", interleave}, /* SEED OFFSET BLOCK COUNT [SHIFT]: one call */
    {"view", keep_view},    /* OFFSET BLOCK [SHIFT]: as interleave's; no BLOCK for a plain one */
    {"weave", weave},       /* SEED FIRST COUNT [all|nonblocking|singly]: blocks of that view */
    {"cube", cube},         /* SEED SIDE: doubles, cut into blocks; one call */
    {"ragged", ragged},     /* SEED UNIT TILES: independent */
    {"segments", segments}, /* SEED BLOCK TRANSFER COUNT: a call a transfer */
    {"segments-in-view", segments_in_view}, /* the same through a view */
    {"segments-alone", segments_alone},     /* the same with independent calls */
    {"put", put},                           /* SEED OFFSET LENGTH: independent */
    {"put-all", put},                       /* the same, collective */
    {"get", get},                           /* SEED OFFSET LENGTH: independent */
    {"get-all", get},                       /* the same, collective */
    {"iget-all", get_nonblocking},          /* the same, collective and nonblocking */
    {"size", expect_size},                  /* BYTES */
    {"resize", resize},                     /* BYTES */
    {"sync", sync_file},
    {"close", close_file},
    {"delete", delete_file},      /* PATH */
    {"rename", rename_file},      /* FROM TO: POSIX */
    {"exchange", exchange_files}, /* PATH PATH: POSIX */
    {"remove", remove_name},      /* PATH: POSIX */
    {"fread", read_with_stdio},   /* PATH SEED SIZE */
    {"fwrite", write_with_stdio}, /* the same */
    {"barrier", barrier},
    {"mark", mark},   /* NAME */
    {"await", await}, /* NAME: waits for the mark, outside MPI */
    {"hold", hold},   /* NAME: when all are here, marks NAME and awaits NAME.go */
};

static const char *class_name(int code)
{
    int class;
    MPI_Error_class(code, &class);
    if (class == MPI_ERR_NO_SPACE)
        return "MPI_ERR_NO_SPACE";
    if (class == MPI_ERR_NO_SUCH_FILE)
        return "MPI_ERR_NO_SUCH_FILE";
    return class == MPI_ERR_IO ? "MPI_ERR_IO" : "another class";
}

static void take_step(char *text)
{
    if (*text == '@' && strtol(text + 1, &text, 10) != rank)
        return;
    bool must_fail = text[strspn(text, " ")] == '!';
    text += strspn(text, " !");
    for (int i = 0; i < MAX_WORDS; i++)
        words[i] = strsep(&text, " ");
    const struct step *step = steps;
    while (strcmp(step->name, words[0]) != 0)
        if (++step == steps + sizeof steps / sizeof *steps)
            give_up("no such step; known:", step - steps);
    int code = step->take();
    if ((code != MPI_SUCCESS) != must_fail)
        give_up("ended with code", code);
    if (must_fail)
        printf("%s failed on rank %d: %s\n", words[0], rank, class_name(code));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Info_create(&hints);
    for (int i = 1; i < argc; i++) {
        char text[PATH_MAX];
        step_text = argv[i];
        snprintf(text, sizeof text, "%s", step_text);
        take_step(text);
    }
    MPI_Info_free(&hints);
    /* As most programs do, this one ignores the result. */
    MPI_Finalize();
    return 0;
}
