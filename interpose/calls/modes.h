/* The calls on a file's hints, view and atomicity. */
#pragma once

#include "interpose/file/handle.h"

int serve_set_info(struct handle *handle, word *arguments);
int serve_get_info(struct handle *handle, word *arguments);
int serve_set_view(struct handle *handle, word *arguments);
int serve_set_atomicity(struct handle *handle, word *arguments);
