/* The lines that `spillway check` prints. */
#pragma once

#include "common/base/base.h"

enum grade { GRADE_OK, GRADE_NOTE, GRADE_WARN, GRADE_FAIL };

/* Prints one at once. GRADE_FAIL also sets `status` to EXIT_FAILED. */
void check_line(int *status, enum grade grade, const char *format, ...) PRINTF_LIKE(3);
