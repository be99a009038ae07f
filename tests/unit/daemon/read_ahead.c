#include "daemon/work/read_ahead.h"
#include "tests/unit/support.h"

enum { FILES = READ_AHEAD_SLOTS + 4, SIZE = 3 * READ_AHEAD_SIZE + 100, LONGEST = 9000 };

static void reads_in_any_order_give_each_files_own_bytes(void **state)
{
    (void)state;
    static struct read_ahead ahead;
    static char model[FILES][SIZE];
    int fds[FILES];
    int64_t at[FILES] = {0};
    uint64_t seed = 1;
    for (int file = 0; file < FILES; file++) {
        for (int i = 0; i < SIZE; i++)
            model[file][i] = (char)random_below(&seed, 256);
        fds[file] = open("log", O_RDWR | O_CREAT | O_EXCL, 0600);
        require(write(fds[file], model[file], SIZE) == SIZE && unlink("log") == 0);
    }
    for (int i = 0; i < 20000; i++) {
        char bytes[LONGEST];
        int64_t file = random_below(&seed, FILES), size = 1 + random_below(&seed, LONGEST);
        at[file] = (at[file] + random_below(&seed, i % 50 ? 5000 : SIZE)) % SIZE;
        ssize_t got = read_ahead_at(&ahead, fds[file], bytes, (size_t)size, at[file]);
        assert_int_equal(got, MIN(size, SIZE - at[file]));
        assert_memory_equal(bytes, model[file] + at[file], (size_t)got);
    }
    for (int file = 0; file < FILES; file++)
        close(fds[file]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(reads_in_any_order_give_each_files_own_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
