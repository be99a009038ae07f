/* segments [OPTION]... FILE...
 * Writes each file through a strided view, one call a segment, then reads it back and compares.
 *
 *   -n COUNT      segments (4)              -b BYTES   a rank's share of a segment (65536)
 *   -h KEY=VALUE  a hint                    -d BYTES   where the first segment starts (0)
 *   -i            write independently       -r         read and stat each segment after writing it
 *   -s            sync before closing       -g         print the hints in force
 *   -p            pause when "written", "synced" and "closed"
 *   -c            require that the counts of threads and descriptors do not grow
 *   -u            expect close to fail, and say so for each rank */
#include "tests/programs/mpi/scene.h"

#include <dirent.h>
#include <sys/stat.h>

static int segments = 4, block = 65536;
static MPI_Offset start;
static MPI_Info hints;
static bool independent, reading, syncing, printing, pausing, counting, unlucky;

static int descriptors(void)
{
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    EXPECT(directory);
    while (readdir(directory))
        count++;
    EQUAL(closedir(directory), 0);
    return count;
}

static void print_hints(MPI_File file, const char *path)
{
    MPI_Info info;
    int count, found;
    OK(MPI_File_get_info(file, &info));
    OK(MPI_Info_get_nkeys(info, &count));
    for (int i = 0; rank == 0 && i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1];
        OK(MPI_Info_get_nthkey(info, i, key));
        OK(MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found));
        printf("%s %s=%s\n", path, key, value);
    }
    OK(MPI_Info_free(&info));
}

static MPI_Offset offset_of(int segment)
{
    return start + ((MPI_Offset)segment * ranks + rank) * block;
}

static void write_segments(MPI_File file, unsigned char *bytes)
{
    unsigned long long threads = 0;
    int open_before = 0;
    for (int segment = 0; segment < segments; segment++) {
        MPI_Status status;
        fill(bytes, offset_of(segment), block, 1);
        OK((independent ? MPI_File_write : MPI_File_write_all)(file, bytes, block, MPI_BYTE,
                                                               &status));
        EQUAL(count_of(&status, MPI_BYTE), block);
        if (reading) {
            memset(bytes, 0, block);
            OK(MPI_File_read_at(file, (MPI_Offset)segment * block, bytes, block, MPI_BYTE,
                                &status));
            compare(bytes, offset_of(segment), block, 1);
            /* That came from the log. A look through POSIX fences. */
            EXPECT(stat(doing, &(struct stat){0}) == 0);
        }
        if (counting && segment == 0) {
            threads = process_status("Threads:", 10);
            open_before = descriptors();
        }
    }
    if (counting) {
        EQUAL(process_status("Threads:", 10), threads);
        EQUAL(descriptors(), open_before);
    }
}

/* In one call, since MPI's own collectives are slow with more ranks than cores. */
static void read_back(const char *path)
{
    unsigned char *bytes = allocate((size_t)segments * block);
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, hints, &file));
    EQUAL(size_of(file), start + (MPI_Offset)segments * ranks * block);
    interleave(file, start, MPI_BYTE, block);
    OK(MPI_File_read_all(file, bytes, segments * block, MPI_BYTE, MPI_STATUS_IGNORE));
    for (int segment = 0; segment < segments; segment++)
        compare(bytes + (size_t)segment * block, offset_of(segment), block, 1);
    OK(MPI_File_close(&file));
    free(bytes);
}

static void write_file(const char *path)
{
    unsigned char *bytes = allocate(block);
    MPI_File file;
    doing = path;
    OK(MPI_File_open(MPI_COMM_WORLD, path, CREATE, hints, &file));
    interleave(file, start, MPI_BYTE, block);
    if (printing)
        print_hints(file, path);
    write_segments(file, bytes);
    if (pausing)
        pause_at("written");
    if (syncing)
        OK(MPI_File_sync(file));
    if (syncing && pausing)
        pause_at("synced");
    if (unlucky) {
        int class = class_of(MPI_File_close(&file));
        EXPECT(class != MPI_SUCCESS);
        printf("close failed with class %d\n", class);
    } else {
        OK(MPI_File_close(&file));
        if (pausing)
            pause_at("closed");
        read_back(path);
    }
    free(bytes);
}

static void add_hint(char *setting)
{
    char *value = strchr(setting, '=');
    EXPECT(value);
    *value++ = '\0';
    OK(MPI_Info_set(hints, setting, value));
}

int main(int argc, char **argv)
{
    start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_Info_create(&hints));
    for (int option; (option = getopt(argc, argv, "n:b:d:h:irsgpcu")) != -1;) {
        EXPECT(option != '?');
        if (option == 'n')
            segments = (int)strtol(optarg, NULL, 10);
        if (option == 'b')
            block = (int)strtol(optarg, NULL, 10);
        if (option == 'd')
            start = strtoll(optarg, NULL, 10);
        if (option == 'h')
            add_hint(optarg);
        independent |= option == 'i';
        reading |= option == 'r';
        syncing |= option == 's';
        printing |= option == 'g';
        pausing |= option == 'p';
        counting |= option == 'c';
        unlucky |= option == 'u';
    }
    EXPECT(optind < argc);
    for (int i = optind; i < argc; i++)
        write_file(argv[i]);
    OK(MPI_Info_free(&hints));
    OK(MPI_Finalize());
    return 0;
}
