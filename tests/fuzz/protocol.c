/* A packet through a socket pair: it is refused with a reason, or it can be sent on unchanged. */
#include "common/ipc/protocol.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <sys/socket.h>

/* Texts from the other side are printed, so they must come out harmless. */
static void check_escape(const char *text)
{
    static char once[4 * PATH_MAX], twice[4 * PATH_MAX];
    text_escape(once, sizeof once, text);
    text_escape(twice, sizeof twice, once);
    require(strcmp(once, twice) == 0);
    for (const char *at = once; *at; at++)
        require((unsigned char)*at >= ' ' && *at != 0x7f);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int pair[2] = {-1, -1};
    require(pair[0] >= 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0);

    static union {
        struct message message;
        char bytes[2 * sizeof(struct message)];
    } packet;
    struct input input = {data, size};
    message_init(&packet.message, MESSAGE_HELLO);
    take_edits(&input, &packet, offsetof(struct message, text));
    int64_t shape = take_number(&input, 1), stated = take_number(&input, 2);
    size_t length = MIN(input.size, sizeof packet.message.text);
    take(&input, packet.message.text, length);
    packet.bytes[offsetof(struct message, text) + length] = '\0';
    length = shape < 128 ? offsetof(struct message, text) + length + 1
                         : 1 + (size_t)stated % sizeof packet;
    require(send(pair[0], &packet, length, 0) == (ssize_t)length);

    struct message message;
    struct message_fds fds;
    struct error error;
    if (message_receive(pair[1], &message, &fds, &error) < 0) {
        require(error.code == EPROTO && *error.text);
        return 0;
    }
    require(message.type >= MESSAGE_REPLY && message.type < MESSAGE_TYPE_END && fds.count == 0);
    require(memchr(message.text, '\0', sizeof message.text));
    check_escape(message.text);
    require(message_send(pair[1], &message, NULL) == 0);
    require(recv(pair[0], &message, sizeof message, 0) == (ssize_t)length);
    require(memcmp((const char *)&message, packet.bytes, length) == 0);
    return 0;
}
