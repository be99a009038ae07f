/* The calls on the file pointers. */
#pragma once

#include "interpose/file/handle.h"

int serve_get_position(struct handle *handle, word *arguments);
int serve_seek(struct handle *handle, word *arguments);
int serve_seek_shared(struct handle *handle, word *arguments);
