#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <uchar.h>
#include <wchar.h>
#include <wctype.h>

int main(void) {
    if (!setlocale(LC_CTYPE, "C.UTF-8")) return 1;
    const char *text = "aé€😀", *rest = text;
    wchar_t wide[8], one = 0;
    char bytes[16] = {0};
    mbstate_t state = {0};
    printf("%zd", mbsrtowcs(wide, &rest, 8, &state));
    printf(" %d %x %x\n", !rest, wide[3], towctrans(wide[1], wctrans("toupper")));
    for (int at = 3; at < 6; at++) printf("%zd ", mbrtowc(&one, text + at, 1, &state));
    printf("%x %zd %d\n", one, mbrlen("\xff", 1, NULL), !!iswctype(wide[1], wctype("alpha")));

    const wchar_t *left = wide;
    printf("%zd", wcsrtombs(bytes, &left, 5, &state));
    printf(" %s %td\n", bytes, left - wide);

    char16_t halves[2];
    for (int at = 0; at < 2; at++) printf("%zd ", mbrtoc16(&halves[at], text + 6 + 4 * at, 4, &state));
    for (int at = 0; at < 2; at++) printf("%x %zd ", halves[at], c16rtomb(bytes, halves[at], &state));
    printf("%s\n", bytes);
}
