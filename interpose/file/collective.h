/* Blocking collective writes. */
#pragma once

#include "interpose/file/handle.h"

int collective_write(struct handle *handle, struct stream *stream,
                     const struct footprint *footprint, struct error *error);
