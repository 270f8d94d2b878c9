/* Allocates a gigabyte, keeps a few kilobytes of it, and never calls free. */
#include <stdio.h>
#include <stdlib.h>

struct note {
    struct note *next;
    long number;
    char text[4000];
};

int main(void) {
    struct note *kept = NULL;
    for (long number = 0; number < 250000; number++) {
        struct note *note = malloc(sizeof *note);
        note->number = number;
        snprintf(note->text, sizeof note->text, "note %ld", number);
        if (number % 100000 == 0) note->next = kept, kept = note;
    }
    for (struct note *note = kept; note; note = note->number ? note->next : NULL) puts(note->text);
    return 0;
}
