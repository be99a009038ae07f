/* The few lines that end `spillway run`, made from the lines that the library reported. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Reads `lines` to its end. Returns false, having said nothing, if it tells of no write. */
bool summary_say(FILE *lines);
