/* Command-line options, as POSIX and GNU parse them: operands may come between options, and are moved to the end. */
#include "internal.h"
#include <getopt.h>
#include <stdio.h>
#include <string.h>

char *optarg;
int optind = 1, opterr = 1, optopt;

/* The rest of a cluster such as -abc. */
static char *cluster;

static int complain(char **argv, const char *letters, int is_missing, const char *format, const char *option) {
    if (opterr && *letters != ':') {
        fprintf(stderr, "%s: ", argv[0]);
        fprintf(stderr, format, option);
    }
    return is_missing && *letters == ':' ? ':' : '?';
}

static int long_option(int argc, char **argv, const char *letters, const struct option *options, int *index) {
    char *name = argv[optind++] + 2;
    size_t length = strcspn(name, "=");
    const struct option *found = 0;
    int matches = 0;
    for (const struct option *option = options; option->name; option++) {
        if (strncmp(option->name, name, length)) continue;
        found = option, matches++;
        if (!option->name[length]) {
            matches = 1;
            break;
        }
    }
    optopt = matches == 1 ? found->val : 0;
    if (!matches) return complain(argv, letters, 0, "unrecognized option '--%s'\n", name);
    if (matches > 1) return complain(argv, letters, 0, "option '--%s' is ambiguous\n", name);
    if (name[length]) {
        if (!found->has_arg)
            return complain(argv, letters, 0, "option '--%s' doesn't allow an argument\n", found->name);
        optarg = name + length + 1;
    } else if (found->has_arg == required_argument) {
        if (optind == argc) return complain(argv, letters, 1, "option '--%s' requires an argument\n", found->name);
        optarg = argv[optind++];
    }
    if (index) *index = found - options;
    if (found->flag) *found->flag = found->val;
    return found->flag ? 0 : found->val;
}

static int short_option(int argc, char **argv, const char *letters) {
    char letter[2] = {*cluster++}, *rest = cluster;
    const char *known = *letter == ':' ? 0 : strchr(letters, *letter);
    int takes_argument = known && known[1] == ':';
    if (!*rest || takes_argument) cluster = 0, optind++;
    optopt = *letter;
    if (!known) return complain(argv, letters, 0, "invalid option -- '%s'\n", letter);
    if (takes_argument && *rest) {
        optarg = rest;
    } else if (takes_argument && known[2] != ':') {
        if (optind == argc) return complain(argv, letters, 1, "option requires an argument -- '%s'\n", letter);
        optarg = argv[optind++];
    }
    return *letter;
}

int getopt_long(int argc, char *const *arguments, const char *letters, const struct option *options, int *index) {
    char **argv = (char **)arguments;
    int mode = *letters == '+' || *letters == '-' ? *letters++ : 0;
    if (!optind) optind = 1, cluster = 0;
    optarg = 0;
    int operands = optind, option = optind;
    while (option < argc && (argv[option][0] != '-' || !argv[option][1])) {
        if (mode == '+') return -1;
        if (mode == '-') return optarg = argv[optind++], 1;
        option++;
    }
    if (option >= argc) return -1;

    int result;
    optind = option;
    if (!cluster && !strcmp(argv[option], "--")) result = -1, optind++;
    else if (!cluster && options && argv[option][1] == '-') result = long_option(argc, argv, letters, options, index);
    else cluster = cluster ? cluster : argv[option] + 1, result = short_option(argc, argv, letters);

    /* What was used up moves in front of the operands that were passed over. */
    int used = optind - option;
    for (int moved = 0; moved < used; moved++) {
        char *word = argv[option + moved];
        memmove(argv + operands + moved + 1, argv + operands + moved, (option - operands) * sizeof *argv);
        argv[operands + moved] = word;
    }
    optind = operands + used;
    return result;
}

int getopt(int argc, char *const *argv, const char *letters) { return getopt_long(argc, argv, letters, 0, 0); }
int __posix_getopt(int argc, char *const *argv, const char *letters) { return getopt(argc, argv, letters); }
