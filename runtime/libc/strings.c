/* The string functions that are built from others. */
#include "internal.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *mempcpy(void *to, const void *from, size_t size) { return (char *)memcpy(to, from, size) + size; }
void bzero(void *to, size_t size) { memset(to, 0, size); }
void explicit_bzero(void *to, size_t size) { memset(to, 0, size); }
void bcopy(const void *from, void *to, size_t size) { memmove(to, from, size); }

void *memccpy(void *to, const void *from, int last, size_t size) {
    const char *found = memchr(from, last, size);
    char *end = mempcpy(to, from, found ? found + 1 - (const char *)from : size);
    return found ? end : 0;
}

char *stpncpy(char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size);
    return memset(mempcpy(to, from, length), 0, size - length);
}

char *strncpy(char *to, const char *from, size_t size) {
    stpncpy(to, from, size);
    return to;
}

char *strcat(char *to, const char *from) {
    strcpy(to + strlen(to), from);
    return to;
}

char *strncat(char *to, const char *from, size_t size) {
    *(char *)mempcpy(to + strlen(to), from, strnlen(from, size)) = 0;
    return to;
}

char *strndup(const char *text, size_t size) {
    size_t length = strnlen(text, size);
    char *copy = malloc(length + 1);
    if (copy) *(char *)mempcpy(copy, text, length) = 0;
    return copy;
}

char *strdup(const char *text) { return strndup(text, -1ul >> 1); }

char *strsep(char **rest, const char *delimiters) {
    char *token = *rest;
    if (token && (*rest = strpbrk(token, delimiters))) *(*rest)++ = 0;
    return token;
}

char *strtok_r(char *text, const char *delimiters, char **rest) {
    if (text) *rest = text;
    if (*rest) *rest += strspn(*rest, delimiters);
    return *rest && **rest ? strsep(rest, delimiters) : 0;
}

char *strtok(char *text, const char *delimiters) {
    static char *rest;
    return strtok_r(text, delimiters, &rest);
}

char *strerror_r(int error, char *buffer, size_t size) { return strerror(error); }

int __xpg_strerror_r(int error, char *buffer, size_t size) {
    return (size_t)snprintf(buffer, size, "%s", strerror(error)) < size ? 0 : ERANGE;
}

char *basename(const char *path) {
    char *slash = strrchr(path, '/');
    return slash ? slash + 1 : (char *)path;
}

/* Removes the slashes at the end of a path, except one that is all of it, and returns the new end. */
static char *trim_slashes(char *path, char *end) {
    while (end > path + 1 && end[-1] == '/') *--end = 0;
    return end;
}

char *__xpg_basename(char *path) {
    if (!path || !*path) return ".";
    return trim_slashes(path, path + strlen(path)) == path + 1 ? path : basename(path);
}

char *dirname(char *path) {
    if (path) trim_slashes(path, path + strlen(path));
    char *slash = path ? strrchr(path, '/') : 0;
    if (!slash) return ".";
    slash[1] = 0;
    trim_slashes(path, slash + 1);
    return path;
}
