#include "common/config/spelling.h"

#include <string.h>

enum { LONGEST_WORD = 40 };

static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

size_t spelling_space(const char *at)
{
    if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
        return 1;
    if (strncmp(at, "\u00a0", 2) == 0)
        return 2;
    return strncmp(at, "\u202f", 3) == 0 ? 3 : 0;
}

const char *spelling_skip_spaces(const char *at)
{
    while (spelling_space(at))
        at += spelling_space(at);
    return at;
}

bool spelling_trim(char *to, size_t size, const char *from)
{
    from = spelling_skip_spaces(from);
    size_t length = 0;
    for (size_t at = 0; from[at];) {
        size_t space = spelling_space(from + at);
        at += space ? space : 1;
        if (!space)
            length = at;
    }
    if (length >= size)
        return false;
    memcpy(to, from, length);
    to[length] = '\0';
    return true;
}

static bool same_letter(char typed, char letter)
{
    return lower(typed) == lower(letter) || (typed == '-' && letter == '_');
}

bool spelling_same(const char *typed, const char *word)
{
    for (; *word && same_letter(*typed, *word); word++)
        typed++;
    return !*typed && !*word;
}

/* The letters to add, drop, change or swap with a neighbour. */
static size_t slips(const char *typed, size_t rows, const char *word, size_t columns)
{
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                int changed = cost[i - 1][j - 1] + !same_letter(typed[i - 1], word[j - 1]);
                best = MIN(best, changed);
            }
            if (i > 1 && j > 1 && same_letter(typed[i - 1], word[j - 2]) &&
                same_letter(typed[i - 2], word[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

const char *spelling_nearest(const char *typed, const char *const *words, size_t count)
{
    size_t length = strlen(typed), fewest = SIZE_MAX;
    const char *nearest = NULL;
    for (size_t i = 0; i < count && length <= LONGEST_WORD; i++) {
        size_t word_length = strnlen(words[i], LONGEST_WORD);
        size_t needed = slips(typed, length, words[i], word_length);
        bool near = needed <= (word_length + 1) / 3 || strcasestr(typed, words[i]) ||
                    (length >= 3 && strcasestr(words[i], typed));
        if (near && needed < fewest) {
            fewest = needed;
            nearest = words[i];
        }
    }
    return nearest;
}
