#define _GNU_SOURCE
#include <ctype.h>
#include <getopt.h>
#include <libgen.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct entry {
    int key;
    char tag[8];
};

static int by_key(const void *one, const void *other) { return *(const int *)one - *(const int *)other; }

int main(void) {
    char line[64] = ",,one, two,,three", padded[8];
    for (char *token = strtok(line, ", "); token; token = strtok(NULL, ", ")) printf("<%s>", token);
    strncpy(padded, "ab", sizeof padded);
    printf(" %d %s\n", padded[7], strncat(strcat(strcpy(line, "a"), "bc"), "defg", 2));
    printf("%s %s %zu %d %s\n", strrchr("a/b/c", '/'), strstr("haystack", "st"), strcspn("hello", "lo"),
           strncasecmp("ABCx", "abcy", 3), strndup("copied", 4));
    printf("%c %d %d %s\n", toupper('q'), !!isspace('\t'), !!isalpha(EOF), localeconv()->decimal_point);
    printf("%s %s %s\n", dirname(strdup("/usr//lib/")), basename(strdup("/usr/lib/")), dirname(strdup("/x")));

    struct entry entries[200];
    for (int at = 0; at < 200; at++) entries[at].key = at * 37 % 200, sprintf(entries[at].tag, "#%d", at);
    qsort(entries, 200, sizeof *entries, by_key);
    int wanted = 150;
    printf("%s %s\n", entries[1].tag, ((struct entry *)bsearch(&wanted, entries, 200, sizeof *entries, by_key))->tag);

    time_t moment = 951782400;
    struct tm *date = gmtime(&moment);
    strftime(line, sizeof line, "%A %F %Z", date);
    printf("%s %s", line, asctime(date));
    date->tm_mday += 400;
    printf("%ld", (long)timegm(date));
    printf(" %d\n", date->tm_mon);

    setenv("MYCC_TEST_VARIABLE", "set", 1);
    srand(7);
    printf("%s %d %d\n", getenv("MYCC_TEST_VARIABLE"), rand(), div(7, -2).rem);

    char *arguments[] = {"tool", "first", "-ab", "value", "second", "--long=3", "--", "-c", NULL};
    struct option options[] = {{"longer", required_argument, NULL, 'l'}, {0}};
    for (int option; (option = getopt_long(8, arguments, "ab:c", options, NULL)) != -1;) printf("%c=%s ", option, optarg ? optarg : "");
    while (optind < 8) printf("[%s]", arguments[optind++]);
    puts("");
}
