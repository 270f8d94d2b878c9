/* The rest of <stdlib.h>, and what a process can learn about its surroundings. */
#include "internal.h"
#include <fcntl.h>
#include <inttypes.h>
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

div_t div(int a, int b) { return (div_t){a / b, a % b}; }
ldiv_t ldiv(long a, long b) { return (ldiv_t){a / b, a % b}; }
lldiv_t lldiv(long long a, long long b) { return (lldiv_t){a / b, a % b}; }
imaxdiv_t imaxdiv(intmax_t a, intmax_t b) { return (imaxdiv_t){a / b, a % b}; }

void *reallocarray(void *block, size_t count, size_t size) {
    return size && count > -1ul / size ? (errno = ENOMEM, NULL) : realloc(block, count * size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
    return (*block = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

int putenv(char *setting) {
    char *equals = strchr(setting, '=');
    if (!equals) return unsetenv(setting);
    char *name = strndup(setting, equals - setting);
    int result = name ? setenv(name, equals + 1, 1) : -1;
    free(name);
    return result;
}

char *__mycc_realpath(const char *, char *);

char *realpath(const char *path, char *resolved) {
    char own[PATH_MAX];
    if (!__mycc_realpath(path, own)) return 0;
    return resolved ? strcpy(resolved, own) : strdup(own);
}

/* Replaces the template's XXXXXX until `create` finds the name free. */
static int create_unique(char *template, int (*create)(const char *)) {
    size_t length = strlen(template);
    if (length < 6 || strcmp(template + length - 6, "XXXXXX")) return errno = EINVAL, -1;
    for (int result;;) {
        unsigned char *suffix = (unsigned char *)template + length - 6;
        RAW(getrandom, suffix, 6);
        for (int at = 0; at < 6; at++) suffix[at] = 'a' + suffix[at] % 26;
        if ((result = create(template)) >= 0 || errno != EEXIST) return result;
    }
}

static int create_file(const char *path) { return open(path, O_RDWR | O_CREAT | O_EXCL, 0600); }
static int create_directory(const char *path) { return mkdir(path, 0700); }

int mkstemp(char *template) { return create_unique(template, create_file); }
int mkstemp64(char *template) { return mkstemp(template); }
char *mkdtemp(char *template) { return create_unique(template, create_directory) ? 0 : template; }

struct lconv *localeconv(void) {
    static struct lconv conventions;
    char **text = &conventions.decimal_point;
    static const nl_item items[] = {
        DECIMAL_POINT, THOUSANDS_SEP, GROUPING, INT_CURR_SYMBOL, CURRENCY_SYMBOL, MON_DECIMAL_POINT,
        MON_THOUSANDS_SEP, MON_GROUPING, POSITIVE_SIGN, NEGATIVE_SIGN, INT_FRAC_DIGITS, FRAC_DIGITS, P_CS_PRECEDES,
        P_SEP_BY_SPACE, N_CS_PRECEDES, N_SEP_BY_SPACE, P_SIGN_POSN, N_SIGN_POSN, INT_P_CS_PRECEDES,
        INT_P_SEP_BY_SPACE, INT_N_CS_PRECEDES, INT_N_SEP_BY_SPACE, INT_P_SIGN_POSN, INT_N_SIGN_POSN};
    /* The structure is ten strings and then fourteen numbers, in that order. */
    for (int at = 0; at < 24; at++) {
        char *value = nl_langinfo(items[at]);
        if (at < 10) text[at] = value;
        else ((char *)(text + 10))[at - 10] = *value == -1 ? CHAR_MAX : *value;
    }
    return &conventions;
}

int getpagesize(void) { return 4096; }

long sysconf(int name) {
    switch (name) {
    case _SC_PAGESIZE: return getpagesize();
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN: return 1;
    case _SC_CLK_TCK: return 100;
    case _SC_OPEN_MAX: return 1024;
    case _SC_THREAD_STACK_MIN: return 16384;
    default: return errno = EINVAL, -1;
    }
}

long __sysconf(int name) { return sysconf(name); }
