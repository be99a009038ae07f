/* fault_job STEP...: a scripted MPI-IO job that outlives its errors, for the tests of faults.
 *
 *   create PATH, open PATH    for writing, with and without MPI_MODE_CREATE
 *   inspect PATH              for reading only
 *   piece BYTES               from now on ranks take pieces of this size in turn; 0: one each
 *   write SEED START LENGTH   one collective call that writes that range of the pattern
 *   alone SEED START LENGTH   rank 0 alone writes it
 *   check SEED START LENGTH   each rank reads all of it, and compares
 *   nested SEED START LEVELS  each rank writes LEVELS + 1 bytes from a memory type that deep
 *   resize BYTES, sync, close, delete PATH
 *   mark NAME                 makes $MARKS/NAME if no rank has had an error so far
 *   hold NAME                 makes $MARKS/NAME, and waits for $MARKS/NAME.go
 *   die                       SIGKILL for every rank
 *
 * A rank prints "rank R: STEP: CLASS" for each call that fails, goes on, and in the end exits 1.
 * After a failed open the job ends. */
#include "tests/programs/clients/pattern.h"

#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int rank, ranks, failures, piece;
static char **words;
static const char *step;
static MPI_File file = MPI_FILE_NULL;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "fault_job: %s: %s\n", step, what);
        exit(2);
    }
}

static const char *word(void)
{
    require(*words != NULL, "an argument is missing");
    return *words++;
}

static int number(void)
{
    return (int)parse_size(word());
}

static void complain(const char *what)
{
    dprintf(STDOUT_FILENO, "rank %d: %s: %s\n", rank, step, what);
    failures++;
}

static int report(int code)
{
#define CLASS(name) \
    {               \
        name, #name \
    }
    static const struct {
        int class;
        const char *name;
    } classes[] = {CLASS(MPI_ERR_IO),     CLASS(MPI_ERR_NO_SPACE),  CLASS(MPI_ERR_QUOTA),
                   CLASS(MPI_ERR_ACCESS), CLASS(MPI_ERR_READ_ONLY), CLASS(MPI_ERR_NO_SUCH_FILE)};
    if (code == MPI_SUCCESS)
        return code;
    int class;
    const char *name = "another class";
    MPI_Error_class(code, &class);
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        name = classes[i].class == class ? classes[i].name : name;
    complain(name);
    return code;
}

static unsigned char *pattern(int seed, int start, int length)
{
    unsigned char *bytes = malloc((size_t)length + 1);
    require(bytes != NULL, "out of memory");
    pattern_fill(bytes, seed, start, length);
    return bytes;
}

/* The same type picks this rank's pieces out of the file and out of memory. */
static void write_together(void)
{
    int seed = number(), start = number(), length = number();
    int size = piece ? piece : length / ranks, first = rank * size;
    require(size > 0 && length % (size * ranks) == 0, "the length does not divide among the ranks");
    unsigned char *bytes = pattern(seed, start, length);
    MPI_Datatype type;
    MPI_Type_vector(length / size / ranks, size, size * ranks, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    report(MPI_File_set_view(file, start + first, MPI_BYTE, type, "native", MPI_INFO_NULL));
    report(MPI_File_write_all(file, bytes + first, 1, type, MPI_STATUS_IGNORE));
    report(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    MPI_Type_free(&type);
    free(bytes);
}

static void write_alone(void)
{
    int seed = number(), start = number(), length = number();
    unsigned char *bytes = pattern(seed, start, length);
    if (rank == 0)
        report(MPI_File_write_at(file, start, bytes, length, MPI_BYTE, MPI_STATUS_IGNORE));
    free(bytes);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Each level adds a byte, at a distance that makes no pattern. */
static void write_nested(void)
{
    int seed = number(), start = number(), levels = number();
    unsigned char *bytes = pattern(0, 0, levels * levels + 1);
    MPI_Datatype type = MPI_BYTE, outer;
    bytes[0] = pattern_byte(seed, start);
    for (int level = 1; level <= levels; level++, type = outer) {
        MPI_Aint places[] = {0, (MPI_Aint)level * level};
        bytes[places[1]] = pattern_byte(seed, start + level);
        MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){type, MPI_BYTE}, &outer);
        if (type != MPI_BYTE)
            MPI_Type_free(&type);
    }
    MPI_Type_commit(&type);
    report(MPI_File_write_at(file, start, bytes, 1, type, MPI_STATUS_IGNORE));
    MPI_Type_free(&type);
    free(bytes);
}

static void check(void)
{
    int seed = number(), start = number(), length = number();
    unsigned char *bytes = pattern(0, start, length);
    if (!report(MPI_File_read_at(file, start, bytes, length, MPI_BYTE, MPI_STATUS_IGNORE)) &&
        pattern_mismatch(bytes, seed, start, length) >= 0)
        complain("wrong bytes");
    free(bytes);
    MPI_Barrier(MPI_COMM_WORLD);
}

static const char *mark_path(const char *name, const char *suffix)
{
    static char path[PATH_MAX];
    const char *marks = getenv("MARKS");
    snprintf(path, sizeof path, "%s/%s%s", marks ? marks : ".", name, suffix);
    return path;
}

static void mark(const char *name)
{
    require(rank != 0 || mkdir(mark_path(name, ""), 0700) == 0, "cannot make the mark");
}

static int all_failures(void)
{
    int sum;
    MPI_Allreduce(&failures, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void hold(const char *name)
{
    MPI_Barrier(MPI_COMM_WORLD);
    mark(name);
    while (access(mark_path(name, ".go"), F_OK) != 0)
        usleep(5000);
}

static void open_file(int mode)
{
    if (report(MPI_File_open(MPI_COMM_WORLD, word(), mode, MPI_INFO_NULL, &file)))
        while (*words)
            words++;
}

static int is(const char *name)
{
    return strcmp(step, name) == 0;
}

static void take_step(void)
{
    if (is("create") || is("open")) {
        open_file(MPI_MODE_RDWR | (is("create") ? MPI_MODE_CREATE : 0));
    } else if (is("inspect")) {
        open_file(MPI_MODE_RDONLY);
    } else if (is("piece")) {
        piece = number();
    } else if (is("write")) {
        write_together();
    } else if (is("check")) {
        check();
    } else if (is("alone")) {
        write_alone();
    } else if (is("nested")) {
        write_nested();
    } else if (is("resize")) {
        report(MPI_File_set_size(file, number()));
    } else if (is("sync")) {
        report(MPI_File_sync(file));
    } else if (is("close")) {
        report(MPI_File_close(&file));
    } else if (is("delete")) {
        const char *path = word();
        report(rank == 0 ? MPI_File_delete(path, MPI_INFO_NULL) : MPI_SUCCESS);
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (is("mark")) {
        const char *name = word();
        if (all_failures() == 0)
            mark(name);
    } else if (is("hold")) {
        hold(word());
    } else {
        require(is("die"), "no such step");
        MPI_Barrier(MPI_COMM_WORLD);
        raise(SIGKILL);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (words = argv + 1; *words;) {
        step = word();
        take_step();
    }
    int failed = all_failures() > 0;
    MPI_Finalize();
    return failed;
}
