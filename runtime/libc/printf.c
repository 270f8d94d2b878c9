/* The standard streams, and formatted output. The supervisor does the buffering and the converting. */
#include "internal.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A FILE is a ticket for one of the supervisor's streams. */
static FILE input = {._fileno = 1}, output = {._fileno = 2}, errors = {._fileno = 3};
FILE *stdin = &input, *stdout = &output, *stderr = &errors;

int vprintf(const char *format, va_list list) { return vfprintf(stdout, format, list); }
int vsprintf(char *buffer, const char *format, va_list list) { return vsnprintf(buffer, -1ul >> 1, format, list); }

int vasprintf(char **text, const char *format, va_list list) {
    va_list again;
    va_copy(again, list);
    int length = vsnprintf(0, 0, format, again);
    va_end(again);
    if (length < 0 || !(*text = malloc(length + 1ul))) return -1;
    return vsnprintf(*text, length + 1ul, format, list);
}

int vdprintf(int descriptor, const char *format, va_list list) {
    char *text;
    int length = vasprintf(&text, format, list);
    if (length < 0) return -1;
    length = write(descriptor, text, length);
    free(text);
    return length;
}

int printf(const char *format, ...) { WITH_LIST(format, vfprintf(stdout, format, list)); }
int fprintf(FILE *stream, const char *format, ...) { WITH_LIST(format, vfprintf(stream, format, list)); }
int sprintf(char *buffer, const char *format, ...) { WITH_LIST(format, vsprintf(buffer, format, list)); }
int asprintf(char **text, const char *format, ...) { WITH_LIST(format, vasprintf(text, format, list)); }
int dprintf(int descriptor, const char *format, ...) { WITH_LIST(format, vdprintf(descriptor, format, list)); }

int snprintf(char *buffer, size_t size, const char *format, ...) {
    WITH_LIST(format, vsnprintf(buffer, size, format, list));
}

PRIVATE(printf); PRIVATE(fprintf); PRIVATE(sprintf); PRIVATE(snprintf); PRIVATE(asprintf); PRIVATE(dprintf);
