/* The names of the SPILLWAY_ variables. */
#pragma once

#include "common/base/base.h"

/* Warns once of each one that is set and means nothing. With `tell_children` it notes them in the
 * environment, so that a job does not repeat the warning; no other thread may be running then. */
void variables_warn_of_unknown(bool tell_children);
