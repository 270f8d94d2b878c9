#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

static void say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}

int main(void) {
    char text[400], unterminated[3] = "abc";
    int count;
    say("%d %s %5.2f %c %lu %Lf %x %d %Lg %d %g\n", -1, "two", 3.14159, '4', 5ul, 6.5L, 0x77, 8, 1e400L, 10, 11.0);
    printf("[%*d] [%-*d] [%*d] [%.*f] [%.*s] [%.3s]%n\n", 4, 1, 4, 2, -4, 3, -1, 0.5, 2, "xyz", unterminated, &count);
    printf("%2$s %1$d %3$Lf %2$s %%\n", count, "again", 0.25L);
    printf("%hhd %hd %zu %jd %#o %#a %+08.2e %ls %lc\n", 300, 70000, sizeof text, INTMAX_MIN, 8, 1.0, 1234.5, L"wide", L'w');
    errno = ENOENT;
    printf("%m\n");
    printf("%d %d", snprintf(text, 4, "%d", 123456), snprintf(NULL, 0, "%300d", 1));
    printf(" %s %d\n", text, sprintf(text + 8, "%-300s|", "long"));

    int number, used;
    short small;
    float single;
    long double extended;
    char word[16], set[16], letters[3] = {0}, *owned;
    int matched = sscanf("0x1f -7 2.5 1e400 skipped word a]b-XY 100% more", "%i %hd %f %Lf %*s %15s %[]a-c]-%2c 100%% %ms%n",
                         &number, &small, &single, &extended, word, set, letters, &owned, &used);
    printf("%d: %d %d %g %Lg %s %s %s %s %d\n", matched, number, small, single, extended, word, set, letters, owned, used);
    printf("%d %d\n", sscanf("", "%d", &number), sscanf("x", "%d", &number));

    char *end;
    double parsed = strtod("0x1.8p1 rest", &end);
    printf("%g '%s' %Lg\n", parsed, end, strtold("1e-4000", NULL));
    errno = 0;
    long large = strtol("99999999999999999999z", &end, 10);
    printf("%ld %d %s\n", large, errno == ERANGE, end);

    wchar_t wide[32];
    swprintf(wide, 32, L"%d-%s-%ls", 12, "narrow", L"wide");
    matched = swscanf(wide, L"%d-%[a-z]", &number, word);
    printf("%ls %zu %d %d %s\n", wide, wcslen(wide), matched, number, word);
}
