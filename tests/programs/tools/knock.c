/* A bare client that makes one attempt, whoever owns the socket.
 *
 *   knock DIRECTORY NAME         says HELLO and prints the reply's text; exits 0 if it was let in
 *   knock DIRECTORY NAME COUNT   makes that many connections, says so, and keeps them
 *   knock DIRECTORY NAME COUNT answered   the same, but counts only those that get an answer: the
 *                                service closes what a daemon is too slow to take */
#include "common/base/sys.h"
#include "common/ipc/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int fail(const char *what)
{
    printf("%s: %s\n", what, strerror(errno));
    return 1;
}

static int say_hello(int socket)
{
    struct message hello;
    message_init(&hello, MESSAGE_HELLO);
    hello.hello.timeout_ms = 30000;
    return message_send(socket, &hello, NULL);
}

static bool is_answered(int socket)
{
    char byte;
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1) > 0 && recv(socket, &byte, 1, 0) > 0;
}

static int hold(int directory, const char *name, long count, bool needs_answer)
{
    for (long made = 0; made < count;) {
        int socket = socket_connect(directory, name);
        if (socket >= 0) {
            (void)say_hello(socket);
            if (!needs_answer || is_answered(socket))
                made++;
            else
                close(socket);
        } else if (errno == EAGAIN) {
            sys_sleep_ms(1);
        } else {
            return fail("connect");
        }
    }
    puts("connected");
    fflush(stdout);
    return pause();
}

int main(int argc, char **argv)
{
    int directory = argc < 3 ? -1 : open(argv[1], O_PATH | O_DIRECTORY);
    if (directory < 0)
        return fail("open");
    if (argc > 3)
        return hold(directory, argv[2], strtol(argv[3], NULL, 10), argc > 4);

    int socket = socket_connect(directory, argv[2]);
    if (socket < 0)
        return fail("connect");
    struct message message;
    struct message_fds fds = {0};
    struct error error;
    /* A refusal may have come first. */
    if (say_hello(socket) < 0 && errno != EPIPE)
        return fail("send");
    if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, 30000) < 0)
        return fail("poll");
    if (message_receive(socket, &message, &fds, &error) < 0) {
        puts(error.text);
        return 1;
    }
    puts(message.text);
    return message.code != 0;
}
