/* All forms of reading and writing. */
#pragma once

#include "interpose/file/handle.h"

int serve_read_write(struct handle *handle, enum call call, word *arguments);
