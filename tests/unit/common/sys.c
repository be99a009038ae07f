#include "common/base/sys.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static const char CONTENT[] = "seven b";

struct answer {
    int64_t size;
    int code;
};

static bool fail_statx_with(int code)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statx, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/* Asks in a child, because a filter cannot be lifted. */
static struct answer size_when_statx_fails_with(int code)
{
    put_file("file", CONTENT);
    int fd = open("file", O_RDONLY), ends[2];
    require(fd >= 0 && pipe(ends) == 0);
    struct answer answer = {0};
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        if (!fail_statx_with(code))
            _exit(0);
        answer.size = sys_fresh_size(fd);
        answer.code = errno;
        _exit(write(ends[1], &answer, sizeof answer) < 0);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0 && close(ends[1]) == 0);
    bool filtered = read(ends[0], &answer, sizeof answer) == sizeof answer;
    require(close(ends[0]) == 0 && close(fd) == 0);
    if (!filtered) {
        print_message("this kernel cannot filter system calls\n");
        skip();
    }
    return answer;
}

static void a_size_is_found_where_statx_is_not_offered(void **state)
{
    (void)state;
    static const int codes[] = {ENOSYS, EPERM, EINVAL};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        assert_int_equal(size_when_statx_fails_with(codes[i]).size, strlen(CONTENT));
}

static void a_cached_size_never_hides_an_error_of_the_file_system(void **state)
{
    (void)state;
    static const int codes[] = {EIO, ESTALE, ENOTCONN};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        struct answer answer = size_when_statx_fails_with(codes[i]);
        assert_int_equal(answer.size, -1);
        assert_int_equal(answer.code, codes[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_size_is_found_where_statx_is_not_offered),
        scratch_test(a_cached_size_never_hides_an_error_of_the_file_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
