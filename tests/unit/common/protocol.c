#include "common/ipc/protocol.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { HEAD = offsetof(struct message, text) };

static struct error error;
static struct message sent, received;
static struct message_fds fds;
static int pair[2];

static void connect_pair(void)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
    message_init(&sent, MESSAGE_ATTACH);
}

static int receive(void)
{
    return message_receive(pair[1], &received, &fds, &error);
}

static void a_message_arrives_with_its_longest_text_and_its_descriptors(void **state)
{
    (void)state;
    connect_pair();
    sent.attach.inode = 42;
    memset(sent.text, 'x', sizeof sent.text - 1);
    put_file("target", "abc");
    int file = open("target", O_RDONLY);
    assert_int_equal(message_send(pair[0], &sent, &(struct message_fds){2, {file, file}}), 0);
    assert_int_equal(receive(), 0);
    assert_true(received.type == MESSAGE_ATTACH && received.attach.inode == 42);
    assert_string_equal(received.text, sent.text);
    assert_int_equal(fds.count, 2);
    assert_int_equal(lseek(fds.fd[1], 0, SEEK_END), 3);
    assert_int_equal(fcntl(fds.fd[0], F_GETFD), FD_CLOEXEC);
    message_fds_close(&fds);
    assert_fails(receive(), EAGAIN);
}

static void assert_refused(const void *packet, size_t size, const char *reason)
{
    assert_int_equal(send(pair[0], packet, size, 0), size);
    assert_fails(receive(), EPROTO);
    assert_contains(error.text, reason);
}

static void a_bad_packet_is_refused_and_the_next_one_still_read(void **state)
{
    (void)state;
    connect_pair();
    assert_refused("GET / HTTP/1.0\r\n", 16, "not a Spillway message");
    assert_refused(&sent, 4, "not a Spillway message");
    assert_refused(&sent, HEAD, "malformed");
    assert_refused(&sent, HEAD + 2, "malformed");
    static char huge[2 * sizeof sent];
    memset(huge, 'x', sizeof huge - 1);
    memcpy(huge, &sent, HEAD);
    assert_refused(huge, HEAD + 5, "malformed");
    assert_refused(huge, sizeof huge, "malformed");
    sent.type = MESSAGE_TYPE_END;
    assert_refused(&sent, HEAD + 1, "unknown message type");
    sent.version++;
    assert_refused(&sent, 8, "speaks protocol");
    message_init(&sent, MESSAGE_WAKE);
    assert_int_equal(message_send(pair[0], &sent, NULL), 0);
    assert_int_equal(receive(), 0);
}

static void too_many_descriptors_are_refused(void **state)
{
    (void)state;
    connect_pair();
    int many[8];
    for (size_t i = 0; i < COUNT_OF(many); i++)
        many[i] = STDERR_FILENO;
    union {
        char space[CMSG_SPACE(sizeof many)];
        struct cmsghdr header;
    } rights = {{0}};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof many), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), many, sizeof many);
    struct msghdr packet = {.msg_iov = &(struct iovec){&sent, HEAD + 1},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof rights};
    assert_int_equal(sendmsg(pair[0], &packet, 0), HEAD + 1);
    assert_fails(receive(), EPROTO);
    assert_in_range(fds.count, 0, MESSAGE_MAX_FDS);
    message_fds_close(&fds);
}

static void a_last_reply_survives_the_close_and_sending_raises_no_signal(void **state)
{
    (void)state;
    connect_pair();
    assert_int_equal(message_send(pair[1], &sent, NULL), 0); /* never read */
    assert_int_equal(message_send(pair[0], &sent, NULL), 0);
    close(pair[0]);
    assert_int_equal(receive(), 0);
    assert_fails(receive(), ECONNRESET);
    assert_int_equal(message_send(pair[1], &sent, NULL), -1);
}

static void a_socket_may_have_a_long_path_and_replaces_a_dead_one(void **state)
{
    (void)state;
    char name[201] = "";
    memset(name, 'd', sizeof name - 1);
    assert_int_equal(mkdir(name, 0700), 0);
    int directory = open(name, O_PATH);
    assert_int_equal(close(socket_listen(directory, "socket")), 0);
    assert_int_equal(socket_connect(directory, "socket"), -1);
    assert_int_equal(errno, ECONNREFUSED);
    int listener = socket_listen(directory, "socket");
    assert_true(socket_connect(directory, "socket") >= 0);
    assert_true(accept(listener, NULL, NULL) >= 0);
    assert_int_equal(socket_listen(directory, name), -1);
    assert_int_equal(errno, ENAMETOOLONG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_message_arrives_with_its_longest_text_and_its_descriptors),
        scratch_test(a_bad_packet_is_refused_and_the_next_one_still_read),
        scratch_test(too_many_descriptors_are_refused),
        scratch_test(a_last_reply_survives_the_close_and_sending_raises_no_signal),
        scratch_test(a_socket_may_have_a_long_path_and_replaces_a_dead_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
