/* The wide-character functions that are built from others. */
#include "internal.h"
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>
#include <wchar.h>
#include <wctype.h>

int vwprintf(const wchar_t *format, va_list list) { return vfwprintf(stdout, format, list); }
int wprintf(const wchar_t *format, ...) { WITH_LIST(format, vfwprintf(stdout, format, list)); }
int fwprintf(FILE *stream, const wchar_t *format, ...) { WITH_LIST(format, vfwprintf(stream, format, list)); }

int swprintf(wchar_t *buffer, size_t size, const wchar_t *format, ...) {
    WITH_LIST(format, vswprintf(buffer, size, format, list));
}

PRIVATE(wprintf); PRIVATE(fwprintf); PRIVATE(swprintf);

wint_t getwchar(void) { return fgetwc(stdin); }
wint_t putwchar(wchar_t character) { return fputwc(character, stdout); }

wchar_t *wcscpy(wchar_t *to, const wchar_t *from) { return wmemcpy(to, from, wcslen(from) + 1); }

wchar_t *wcsncat(wchar_t *to, const wchar_t *from, size_t count) {
    wchar_t *end = to + wcslen(to);
    while (count-- && *from) *end++ = *from++;
    *end = 0;
    return to;
}

wchar_t *wcscat(wchar_t *to, const wchar_t *from) { return wcsncat(to, from, -1); }

wchar_t *wcsdup(const wchar_t *text) {
    wchar_t *copy = malloc((wcslen(text) + 1) * sizeof *text);
    return copy ? wcscpy(copy, text) : 0;
}

wchar_t *wcstok(wchar_t *text, const wchar_t *delimiters, wchar_t **rest) {
    if (!text && !(text = *rest)) return 0;
    text += wcsspn(text, delimiters);
    if ((*rest = wcspbrk(text, delimiters))) *(*rest)++ = 0;
    return *text ? text : 0;
}

/* A conversion state holds the bytes of a character that has been read in part. */
int mbsinit(const mbstate_t *state) { return !state || !state->__count; }

size_t mbrtowc(wchar_t *result, const char *text, size_t size, mbstate_t *state) {
    static mbstate_t own;
    if (!state) state = &own;
    if (!text) result = 0, text = "", size = 1;
    for (size_t used = 1; used <= size; used++) {
        unsigned char *held = (unsigned char *)state->__value.__wchb;
        int count = state->__count & 3;
        held[count++] = text[used - 1];
        state->__count = 0;
        /* The only encoding here with characters of several bytes is UTF-8, whose first byte gives their number. */
        int needed = held[0] >= 0xf8 ? 1 : 1 + (held[0] >= 0xc2) + (held[0] >= 0xe0) + (held[0] >= 0xf0);
        if (MB_CUR_MAX > 1 && count < needed && (count == 1 || held[count - 1] >> 6 == 2)) {
            state->__count = count;
            continue;
        }
        int length = mbtowc(result, (char *)held, count);
        if (length < 0) errno = EILSEQ;
        return length > 0 ? used : (size_t)length;
    }
    return -2;
}

size_t __mbrlen(const char *text, size_t size, mbstate_t *state) { return mbrtowc(0, text, size, state); }
size_t mbrlen(const char *text, size_t size, mbstate_t *state) { return mbrtowc(0, text, size, state); }
size_t wcrtomb(char *bytes, wchar_t character, mbstate_t *state) { return bytes ? wctomb(bytes, character) : 1; }

size_t mbsrtowcs(wchar_t *to, const char **source, size_t room, mbstate_t *state) {
    const char *unkept = *source, **from = to ? source : &unkept;
    size_t count = 0;
    for (; !to || count < room; count++) {
        size_t length = mbrtowc(to ? to + count : 0, *from, MB_LEN_MAX, state);
        if (length == -1ul) return -1;
        *from = length ? *from + length : 0;
        if (!length) break;
    }
    return count;
}

size_t wcsrtombs(char *to, const wchar_t **from, size_t room, mbstate_t *state) {
    if (!to) return wcstombs(0, *from, 0);
    for (size_t used = 0;; ++*from) {
        char bytes[MB_LEN_MAX];
        size_t length = wctomb(bytes, **from);
        if (length == -1ul) return -1;
        if (length > room - used) return used;
        memcpy(to + used, bytes, length);
        if (!**from) return *from = 0, used;
        used += length;
    }
}

size_t mbrtoc32(char32_t *to, const char *text, size_t size, mbstate_t *state) {
    return mbrtowc((wchar_t *)to, text, size, state);
}

size_t c32rtomb(char *bytes, char32_t character, mbstate_t *state) { return wcrtomb(bytes, character, state); }

/* Between the two halves of a surrogate pair, the state holds the other half. */
enum { HALF_HELD = 4 };

size_t mbrtoc16(char16_t *to, const char *text, size_t size, mbstate_t *state) {
    static mbstate_t own;
    if (!state) state = &own;
    wchar_t whole = state->__value.__wch;
    size_t length = state->__count == HALF_HELD ? (state->__count = 0, -3ul) : mbrtowc(&whole, text, size, state);
    if (length >= -2ul) return length;
    if (whole > 0xffff) {
        state->__count = HALF_HELD, state->__value.__wch = 0xdc00 + whole % 0x400;
        whole = 0xd7c0 + whole / 0x400;
    }
    if (to && text) *to = whole;
    return length;
}

size_t c16rtomb(char *bytes, char16_t unit, mbstate_t *state) {
    static mbstate_t own;
    if (!state) state = &own;
    int is_second = state->__count == HALF_HELD;
    state->__count = 0;
    if (!bytes) return 1;
    if (is_second != (unit >> 10 == 0x37)) return errno = EILSEQ, -1;
    if (unit >> 10 == 0x36) return state->__count = HALF_HELD, state->__value.__wch = unit, 0;
    return wctomb(bytes, is_second ? (state->__value.__wch - 0xd7c0) * 0x400 + unit % 0x400 : unit);
}

#define CLASS(name) {#name, isw##name}
static const struct {
    char name[8];
    int (*test)(wint_t);
} classes[] = {CLASS(alnum), CLASS(alpha), CLASS(blank), CLASS(cntrl), CLASS(digit), CLASS(graph),
               CLASS(lower), CLASS(print), CLASS(punct), CLASS(space), CLASS(upper), CLASS(xdigit)};

wctype_t wctype(const char *name) {
    wctype_t class = sizeof classes / sizeof *classes;
    while (class && strcmp(name, classes[class - 1].name)) class--;
    return class;
}

int iswctype(wint_t character, wctype_t class) { return class ? classes[class - 1].test(character) : 0; }

wctrans_t wctrans(const char *name) {
    return !strcmp(name, "tolower") ? (wctrans_t)towlower : !strcmp(name, "toupper") ? (wctrans_t)towupper : 0;
}

wint_t towctrans(wint_t character, wctrans_t mapping) {
    return mapping ? ((wint_t(*)(wint_t))mapping)(character) : character;
}
