/* All forms of reading and writing. */
#pragma once

#include "interpose/file/handle.h"

int access_serve(struct handle *handle, enum call call, word *arguments);
