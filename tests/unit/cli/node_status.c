/* The command against a mock daemon whose status replies are wrong in one way or another. */
#include "daemon/cli/node_status.h"

#include "common/base/sys.h"
#include "common/ipc/folder.h"
#include "daemon/cli/output.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define EMPTY "{\"files\": []}"

enum manner { SEALED, UNSEALED, PIPE, HUGE_FILE, NO_DESCRIPTOR, ENDLESS_PROGRESS };

static void await_request(int client)
{
    struct message request;
    struct message_fds fds;
    struct error error;
    if (poll(&(struct pollfd){client, POLLIN, 0}, 1, -1) != 1 ||
        message_receive(client, &request, &fds, &error) < 0)
        _exit(1);
}

static int make_status(enum manner manner, const char *text)
{
    int ends[2], fd = memfd_create("status", MFD_ALLOW_SEALING);
    if (manner == PIPE)
        return pipe(ends) == 0 ? ends[0] : -1;
    if (sys_write_at(fd, text, strlen(text), 0) < 0 ||
        (manner == HUGE_FILE && ftruncate(fd, GIB) < 0) ||
        (manner != UNSEALED && fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)))
        _exit(1);
    return fd;
}

static _Noreturn void serve(int listener, enum manner manner, const char *text)
{
    poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1);
    int client = accept(listener, NULL, NULL);
    struct message message;
    message_init(&message, MESSAGE_REPLY);
    await_request(client);
    message_send(client, &message, &(struct message_fds){1, {make_status(SEALED, "")}});
    await_request(client);
    message_init(&message, manner == ENDLESS_PROGRESS ? MESSAGE_PROGRESS : MESSAGE_REPLY);
    struct message_fds fds = {manner != NO_DESCRIPTOR, {make_status(manner, text)}};
    while (message_send(client, &message, &fds) == 0 && manner == ENDLESS_PROGRESS)
        sys_sleep_ms(5);
    pause();
    _exit(0);
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static struct node_status status_from(enum manner manner, const char *text)
{
    char spool[] = "/tmp/spillway-snapshot-XXXXXX";
    struct settings settings;
    struct error error;
    struct daemons daemons;
    assert_non_null(mkdtemp(spool));
    settings_defaults(&settings);
    assert_int_equal(settings_set(&settings, SETTING_SPOOL, spool, FROM_ENVIRONMENT, &error), 0);
    settings.timeout_ms = manner == ENDLESS_PROGRESS ? 300 : 5000;
    assert_int_equal(daemons_find(&daemons, &settings), 0);
    int folder = folder_open(daemons.folders[0].path, true, &error);
    int lock = folder_lock(folder, FOLDER_DAEMON_LOCK);
    int listener = socket_listen(folder, FOLDER_SOCKET);
    assert_true(lock >= 0 && listener >= 0);
    pid_t mock = fork();
    assert_true(mock >= 0);
    if (mock == 0)
        serve(listener, manner, text);
    struct node_status node = node_status_take(&daemons);
    kill(mock, SIGKILL);
    waitpid(mock, NULL, 0);
    sys_close(&listener);
    sys_close(&lock);
    sys_close(&folder);
    daemons_free(&daemons);
    assert_int_equal(nftw(spool, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
    return node;
}

static void assert_refused(enum manner manner, const char *text, const char *cause)
{
    struct node_status node = status_from(manner, text);
    assert_int_equal(node.daemon_count, 0);
    assert_int_equal(node.silent_count, 1);
    if (!strstr(node.silent[0].error, cause))
        fail_msg("expected '%s' in '%s'", cause, node.silent[0].error);
    node_status_free(&node);
}

static void only_a_sealed_memory_file_is_read(void **state)
{
    (void)state;
    assert_refused(UNSEALED, EMPTY, "sealed");
    assert_refused(PIPE, EMPTY, "sealed");
    assert_refused(NO_DESCRIPTOR, EMPTY, "sealed");
}

static void size_and_time_are_limited(void **state)
{
    (void)state;
    assert_refused(HUGE_FILE, EMPTY, "larger");
    assert_refused(ENDLESS_PROGRESS, EMPTY, "no answer within");
}

static void what_is_no_status_is_refused(void **state)
{
    (void)state;
    assert_refused(SEALED, "{\"files\": [", "malformed");
    assert_refused(SEALED, "{\"files\": 1}", "malformed");
}

static void claims_are_corrected(void **state)
{
    (void)state;
    struct node_status node = status_from(
        SEALED, "{\"daemon\": {\"uid\": 4242, \"spool\": \"/etc\"},"
                " \"totals\": {\"pending_bytes\": 9223372036854775807, \"rate\": 1e300},"
                " \"files\": [7, {\"state\": \"open\", \"uid\": 4242, \"path\": \"/a\\u001b[2J\","
                " \"pending_bytes\": -1, \"job\": [], \"lost\": [[5, 1], [1, 5], 3]}]}");
    json_t *printed = node_status_write(&node);
    json_t *files = json_object_get(printed, "files"), *file = json_array_get(files, 0);
    assert_int_equal(json_array_size(files), 1);
    assert_int_equal(node.files[0].uid, geteuid());
    assert_int_equal(node.overall.uid, geteuid());
    assert_non_null(strstr(node.overall.spool, "spillway-snapshot-"));
    assert_string_equal(node.files[0].path, "/a\\x1b[2J");
    assert_true(json_is_string(json_object_get(file, "job")));
    assert_int_equal(json_integer_value(json_object_get(file, "pending_bytes")), 0);
    assert_int_equal(json_array_size(json_object_get(file, "lost")), 1);
    json_t *pending = json_object_get(json_object_get(printed, "totals"), "pending_bytes");
    assert_int_equal(json_integer_value(pending), NUMBER_MAX);
    json_decref(printed);
    node_status_free(&node);
}

static void a_newer_daemons_state_is_passed_on(void **state)
{
    (void)state;
    struct node_status node =
        status_from(SEALED, "{\"files\": [{\"state\": \"renaming\", \"pending_bytes\": 1}]}");
    assert_int_equal(node.file_count, 1);
    assert_false(file_status_is_stuck(node.files) || file_status_is_pending(node.files));
    json_t *printed = file_status_write(node.files);
    assert_string_equal(json_string_value(json_object_get(printed, "state")), "renaming");
    json_decref(printed);
    node_status_free(&node);
}

static void advice_quotes_names_for_the_shell(void **state)
{
    (void)state;
    assert_string_equal(quoted("/a/b.h5").text, "/a/b.h5");
    assert_string_equal(quoted("/it's $HOME").text, "'/it'\\''s $HOME'");
    assert_string_equal(quoted("/a\n'\\n").text, "$'/a\\x0a\\'\\\\n'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_sealed_memory_file_is_read),
        cmocka_unit_test(size_and_time_are_limited),
        cmocka_unit_test(what_is_no_status_is_refused),
        cmocka_unit_test(claims_are_corrected),
        cmocka_unit_test(a_newer_daemons_state_is_passed_on),
        cmocka_unit_test(advice_quotes_names_for_the_shell),
    };
    json_fields_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
