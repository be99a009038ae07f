#include "daemon/keeper/notify.h"
#include "tests/unit/support.h"

#include <sys/socket.h>
#include <sys/un.h>

static void assert_heard_at(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_copy(address.sun_path, sizeof address.sun_path, name);
    if (*name == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    require(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0);
    setenv("NOTIFY_SOCKET", name, 1);
    notify_systemd("READY=1\nSTATUS=%s", "fine");
    char text[64] = "";
    assert_true(recv(fd, text, sizeof text - 1, 0) > 0);
    assert_string_equal(text, "READY=1\nSTATUS=fine");
    close(fd);
}

static void a_notice_reaches_a_named_or_an_abstract_socket(void **state)
{
    (void)state;
    char name[64];
    text_format(name, sizeof name, "@spillway-unit-%d", getpid());
    assert_heard_at(name);
    assert_heard_at("socket");
}

static void the_watchdog_is_only_for_the_process_that_it_names(void **state)
{
    (void)state;
    unsetenv("WATCHDOG_PID");
    unsetenv("WATCHDOG_USEC");
    assert_int_equal(notify_watchdog_ms(), 0);
    setenv("WATCHDOG_USEC", "30000000", 1);
    assert_int_equal(notify_watchdog_ms(), 30000);
    for (int other = 0; other <= 1; other++) {
        char pid[16];
        text_format(pid, sizeof pid, "%d", getpid() + other);
        setenv("WATCHDOG_PID", pid, 1);
        assert_int_equal(notify_watchdog_ms(), other ? 0 : 30000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_notice_reaches_a_named_or_an_abstract_socket),
        cmocka_unit_test(the_watchdog_is_only_for_the_process_that_it_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
