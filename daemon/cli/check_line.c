#include "daemon/cli/check_line.h"

#include "daemon/cli/output.h"

#include <stdarg.h>

void check_line(int *status, enum grade grade, const char *format, ...)
{
    static const char *const names[] = {"ok", "note", "warn", "FAIL"};
    struct long_text line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    printf("%-5s %s\n", names[grade], escaped(line.text).text);
    output_flush();
    *status = grade == GRADE_FAIL ? EXIT_FAILED : *status;
}
