/* All forms of reading and writing. */
#pragma once

#include "interpose/handle.h"

int access_serve(struct handle *handle, enum call call, word *arguments);
