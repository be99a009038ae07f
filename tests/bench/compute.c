/* compute SECONDS: smooths an array that is larger than a core's own caches, again and again, and
 * prints the mean time of one sweep. */
#include "common/base/base.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static double cells[8 * MIB / sizeof(double)];
    int64_t limit = argc == 2 ? (int64_t)(strtod(argv[1], NULL) * 1e9) : 0;
    if (limit <= 0) {
        fputs("usage: compute SECONDS\n", stderr);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        cells[i] = (double)(1 + i % 7);
    int64_t began = now_ns(), sweeps = 0;
    do {
        for (size_t i = 0; i + 2 < COUNT_OF(cells); i++)
            cells[i] = (cells[i] + cells[i + 1] + cells[i + 2]) / 3;
        sweeps++;
    } while (now_ns() - began < limit);
    printf("{\"sweep\": %.9f, \"result\": %g}\n", (double)(now_ns() - began) / 1e9 / (double)sweeps,
           cells[COUNT_OF(cells) / 2]);
    return EXIT_DONE;
}
