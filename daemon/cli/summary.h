/* The few lines that end `spillway run`, made from the lines that the library reported. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Reads `lines` to its end. `rank` is NULL unless a launcher started this process. */
void summary_say(FILE *lines, const char *rank, bool succeeded);
