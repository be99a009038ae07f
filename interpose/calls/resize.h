/* The calls on a file's size. */
#pragma once

#include "interpose/file/handle.h"

int serve_get_size(struct handle *handle, word *arguments);
int serve_set_size(struct handle *handle, word *arguments);
int serve_preallocate(struct handle *handle, word *arguments);
