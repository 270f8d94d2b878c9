/* Formatted input. <stdio.h> is left out, since it would rename these functions. */
#include "internal.h"
#include <stdarg.h>

typedef struct _IO_FILE FILE;
extern FILE *stdin;
int vfscanf(FILE *, const char *, va_list);
int vsscanf(const char *, const char *, va_list);
int vfwscanf(FILE *, const wchar_t *, va_list);
int vswscanf(const wchar_t *, const wchar_t *, va_list);

int vscanf(const char *format, va_list list) { return vfscanf(stdin, format, list); }
int scanf(const char *format, ...) { WITH_LIST(format, vfscanf(stdin, format, list)); }
int fscanf(FILE *stream, const char *format, ...) { WITH_LIST(format, vfscanf(stream, format, list)); }
int sscanf(const char *text, const char *format, ...) { WITH_LIST(format, vsscanf(text, format, list)); }

int vwscanf(const wchar_t *format, va_list list) { return vfwscanf(stdin, format, list); }
int wscanf(const wchar_t *format, ...) { WITH_LIST(format, vfwscanf(stdin, format, list)); }
int fwscanf(FILE *stream, const wchar_t *format, ...) { WITH_LIST(format, vfwscanf(stream, format, list)); }
int swscanf(const wchar_t *text, const wchar_t *format, ...) { WITH_LIST(format, vswscanf(text, format, list)); }

/* The names by which glibc's headers ask for them. */
#define ALSO(name) extern __typeof(name) __isoc99_##name __attribute__((alias(#name))); PRIVATE(name)
ALSO(scanf); ALSO(fscanf); ALSO(sscanf); ALSO(wscanf); ALSO(fwscanf); ALSO(swscanf);
