/* Erroneous calls, made while bytes are pending. Each fails with the standard's class, calls the
 * file's error handler once, and changes nothing. Run on one rank, under flush = onclose. */
#include "tests/programs/mpi/scene.h"

enum { BLOCK = 1000 };

/* MPICH 5.0's own calls return success once a handler has returned, so only one scene has one. */
#if defined MPICH_NUMVERSION && MPICH_NUMVERSION >= 50000000
#define HANDLER_HIDES_ERRORS true
#else
#define HANDLER_HIDES_ERRORS false
#endif

static bool handling;
static int handled, handled_class;
static MPI_File handled_file;
static unsigned char bytes[BLOCK];

static void note_error(MPI_File *file, int *code, ...)
{
    handled++;
    handled_class = class_of(*code);
    handled_file = *file;
}

/* `other` is a second class that is accepted, where the standard leaves a choice or MPI itself
 * answers. */
static void expect_refusal(int code, int wanted, int other, const char *call, int line)
{
    int class = class_of(code);
    if (HANDLER_HIDES_ERRORS && class == MPI_SUCCESS && handled)
        class = handled_class;
    expect_equal(class, class == other ? other : wanted, call, line);
    if (!handling)
        return;
    expect_equal(handled, 1, "the count of the handler's calls", line);
    expect_equal(handled_class, class, "the class that the handler saw", line);
    handled = 0;
}

#define REFUSED_AS(call, class, other) expect_refusal(call, class, other, #call, __LINE__)
#define REFUSED(call, class) expect_refusal(call, class, class, #call, __LINE__)

/* The handler is never freed: MPICH 4.0 miscounts the references to one that a file inherits. */
static void install_handler(MPI_File file)
{
    MPI_Errhandler handler;
    handling = !HANDLER_HIDES_ERRORS || file == MPI_FILE_NULL;
    if (!handling)
        return;
    OK(MPI_File_create_errhandler(note_error, &handler));
    OK(MPI_File_set_errhandler(file, handler));
}

static MPI_File with_pending(int mode)
{
    MPI_File file = open_world(doing, MPI_MODE_CREATE | mode);
    install_handler(file);
    put(file, 0, BLOCK, 1);
    expect_pending(doing);
    return file;
}

static void expect_unchanged(MPI_File *file)
{
    EQUAL(position_of(*file), 0);
    EQUAL(size_of(*file), BLOCK);
    OK(MPI_File_close(file));
    EQUAL(handled, 0);
    expect_whole(doing, BLOCK, 1);
}

static void transfers(void)
{
    MPI_File file = with_pending(MPI_MODE_RDWR);
    MPI_Status status;
    MPI_Request request;
    MPI_Datatype uncommitted;
    OK(MPI_Type_contiguous(2, MPI_INT, &uncommitted));
    REFUSED(MPI_File_write(file, bytes, -1, MPI_BYTE, &status), MPI_ERR_COUNT);
    EXPECT(!handling || handled_file == file);
    REFUSED(MPI_File_write_all(file, bytes, -1, MPI_BYTE, &status), MPI_ERR_COUNT);
    REFUSED(MPI_File_write_at_all_begin(file, 0, bytes, -1, MPI_BYTE), MPI_ERR_COUNT);
    REFUSED(MPI_File_iwrite(file, bytes, -1, MPI_BYTE, &request), MPI_ERR_COUNT);
    REFUSED(MPI_File_write_shared(file, bytes, -1, MPI_BYTE, &status), MPI_ERR_COUNT);
    REFUSED(MPI_File_read(file, bytes, -1, MPI_BYTE, &status), MPI_ERR_COUNT);
#if MPI_VERSION >= 4
    REFUSED(MPI_File_write_all_c(file, bytes, -1, MPI_BYTE, &status), MPI_ERR_COUNT);
#endif
    REFUSED(MPI_File_write(file, bytes, 1, MPI_DATATYPE_NULL, &status), MPI_ERR_TYPE);
    REFUSED(MPI_File_write_at_all(file, 0, bytes, 1, MPI_DATATYPE_NULL, &status), MPI_ERR_TYPE);
    REFUSED(MPI_File_read(file, bytes, 1, MPI_DATATYPE_NULL, &status), MPI_ERR_TYPE);
    REFUSED(MPI_File_write(file, bytes, 1, uncommitted, &status), MPI_ERR_TYPE);
    REFUSED(MPI_File_write_all(file, bytes, 1, uncommitted, &status), MPI_ERR_TYPE);
    OK(MPI_Type_free(&uncommitted));
    expect_unchanged(&file);
}

static void offsets(void)
{
    MPI_File file = with_pending(MPI_MODE_RDWR);
    MPI_Status status;
    MPI_Request request;
    REFUSED(MPI_File_write_at(file, -1, bytes, 8, MPI_BYTE, &status), MPI_ERR_ARG);
    REFUSED(MPI_File_write_at_all(file, -1, bytes, 8, MPI_BYTE, &status), MPI_ERR_ARG);
    REFUSED(MPI_File_iwrite_at(file, -1, bytes, 8, MPI_BYTE, &request), MPI_ERR_ARG);
    REFUSED(MPI_File_read_at(file, -1, bytes, 8, MPI_BYTE, &status), MPI_ERR_ARG);
    REFUSED_AS(MPI_File_write_at(file, INT64_MAX - 2, bytes, 8, MPI_BYTE, &status), MPI_ERR_ARG,
               MPI_ERR_IO);
    REFUSED(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    REFUSED(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    REFUSED(MPI_File_seek(file, -BLOCK - 1, MPI_SEEK_END), MPI_ERR_ARG);
    REFUSED(MPI_File_seek(file, 0, 12345), MPI_ERR_ARG);
    REFUSED_AS(MPI_File_set_size(file, -1), MPI_ERR_ARG, MPI_ERR_OTHER);
    expect_unchanged(&file);
}

/* A view that MPI refuses leaves the old one in force. */
static void views(void)
{
    MPI_File file = with_pending(MPI_MODE_RDWR);
    REFUSED_AS(MPI_File_set_view(file, 8, MPI_BYTE, MPI_DATATYPE_NULL, "native", MPI_INFO_NULL),
               MPI_ERR_TYPE, MPI_ERR_ARG);
    put(file, 0, BLOCK, 1);
    expect_unchanged(&file);
}

static void modes(void)
{
    MPI_File file = with_pending(MPI_MODE_WRONLY);
    MPI_Status status;
    REFUSED(MPI_File_read(file, bytes, 8, MPI_BYTE, &status), MPI_ERR_ACCESS);
    REFUSED(MPI_File_read_at_all(file, 0, bytes, 8, MPI_BYTE, &status), MPI_ERR_ACCESS);
    expect_unchanged(&file);

    file = open_world(doing, MPI_MODE_RDONLY);
    install_handler(file);
    REFUSED(MPI_File_write(file, bytes, 8, MPI_BYTE, &status), MPI_ERR_READ_ONLY);
    REFUSED(MPI_File_write_at_all(file, 0, bytes, 8, MPI_BYTE, &status), MPI_ERR_READ_ONLY);
    expect_unchanged(&file);

#ifdef MPICH_NAME /* a sequential file is left to MPI, and Open MPI does not check these */
    file = open_world(doing, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    install_handler(file);
    REFUSED(MPI_File_write_at(file, 0, bytes, 8, MPI_BYTE, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    REFUSED(MPI_File_write_all(file, bytes, 8, MPI_BYTE, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_close(&file));
    expect_whole(doing, BLOCK, 1);
#endif
}

/* The standard names no class for these. */
static void splits(void)
{
    MPI_File file = with_pending(MPI_MODE_RDWR);
    unsigned char same[BLOCK];
    MPI_Status status;
    fill(same, 0, BLOCK, 1);
    REFUSED_AS(MPI_File_write_all_end(file, bytes, &status), MPI_ERR_IO, MPI_ERR_REQUEST);
    OK(MPI_File_write_at_all_begin(file, 0, same, BLOCK, MPI_BYTE));
    REFUSED_AS(MPI_File_write_all_begin(file, bytes, 8, MPI_BYTE), MPI_ERR_IO, MPI_ERR_REQUEST);
    OK(MPI_File_write_at_all_end(file, same, &status));
    EQUAL(count_of(&status, MPI_BYTE), BLOCK);
    expect_unchanged(&file);
}

/* With no file to go by, errors reach the handler of MPI_FILE_NULL, which new files inherit. */
static void no_file(void)
{
    MPI_File file = open_world(doing, CREATE), other;
    MPI_Status status;
    OK(MPI_File_close(&file));
    install_handler(MPI_FILE_NULL);
    REFUSED(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDWR, MPI_INFO_NULL, &other),
            MPI_ERR_NO_SUCH_FILE);
    REFUSED(MPI_File_open(MPI_COMM_WORLD, doing, CREATE | MPI_MODE_EXCL, MPI_INFO_NULL, &other),
            MPI_ERR_FILE_EXISTS);
    REFUSED(MPI_File_open(MPI_COMM_WORLD, doing, CREATE | MPI_MODE_RDONLY, MPI_INFO_NULL, &other),
            MPI_ERR_AMODE);
    REFUSED(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    REFUSED(MPI_File_write(MPI_FILE_NULL, bytes, 8, MPI_BYTE, &status), MPI_ERR_FILE);
    REFUSED_AS(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE, MPI_ERR_ARG);

    file = open_world(doing, CREATE);
    put(file, 0, BLOCK, 1);
    REFUSED(MPI_File_write(file, bytes, -1, MPI_BYTE, &status), MPI_ERR_COUNT);
    REFUSED_AS(MPI_File_set_view(file, 8, MPI_DATATYPE_NULL, MPI_BYTE, "native", MPI_INFO_NULL),
               MPI_ERR_TYPE, MPI_ERR_ARG);
    OK(MPI_File_call_errhandler(file, MPI_ERR_QUOTA));
    REFUSED(MPI_ERR_QUOTA, MPI_ERR_QUOTA);
    expect_unchanged(&file);
}

static void fatal(void)
{
    MPI_File file = with_pending(MPI_MODE_RDWR);
    OK(MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL));
    EQUAL(close(creat("before", 0600)), 0);
    MPI_File_write_all(file, bytes, -1, MPI_BYTE, MPI_STATUS_IGNORE);
    EQUAL(close(creat("after", 0600)), 0);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"transfers", transfers}, {"offsets", offsets}, {"views", views}, {"modes", modes},
        {"splits", splits},       {"no_file", no_file}, {"fatal", fatal},
    };
    (void)argc;
    return play_scenes(scenes, LENGTH_OF(scenes), argv);
}
