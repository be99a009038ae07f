/* How much of the process's descriptors, mappings and communicators the library may take. */
#pragma once

#include "common/base/error.h"

/* Call before an open takes any descriptor. Makes room for it where the hard limit allows. Fails if
 * another staged handle, on a team of this size, could bring the program up against a limit. */
int allowance_claim(int ranks, struct error *error);
