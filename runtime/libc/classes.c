/* <ctype.h>, on copies of the host's tables, which glibc's macros index directly. */
#define __NO_CTYPE
#include "internal.h"
#include <ctype.h>

const void *__mycc_ctype_table(int which);

static void *table(int which) {
    static const void *tables[3];
    if (!tables[which]) tables[which] = __mycc_ctype_table(which);
    return &tables[which];
}

const unsigned short **__ctype_b_loc(void) { return table(0); }
const int **__ctype_tolower_loc(void) { return table(1); }
const int **__ctype_toupper_loc(void) { return table(2); }

#define CLASS(name) \
    int is##name(int character) { return (*__ctype_b_loc())[character] & _IS##name; }

CLASS(alnum) CLASS(alpha) CLASS(blank) CLASS(cntrl) CLASS(digit) CLASS(graph)
CLASS(lower) CLASS(print) CLASS(punct) CLASS(space) CLASS(upper) CLASS(xdigit)

int tolower(int letter) { return letter >= -128 && letter < 256 ? (*__ctype_tolower_loc())[letter] : letter; }
int toupper(int letter) { return letter >= -128 && letter < 256 ? (*__ctype_toupper_loc())[letter] : letter; }
