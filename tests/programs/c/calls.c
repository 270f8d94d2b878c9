#include <stdarg.h>
#include <stdio.h>

struct empty {};
struct bytes { char b[3]; };
struct mixed { double d; int i; };
struct floats { float x, y, z; };
struct large { long words[5]; };
struct extended { long double value; };

static struct mixed blend(struct bytes a, struct floats f, struct empty e, struct large l, signed char c, struct extended x) {
    l.words[4] += a.b[2];
    return (struct mixed){ f.z + x.value, l.words[4] + c };
}

static struct large reversed(struct large l) {
    return (struct large){ { l.words[4], l.words[3], l.words[2], l.words[1], l.words[0] } };
}

static void print(const char *kinds, va_list list) {
    for (; *kinds; kinds++) switch (*kinds) {
    case 'i': printf("%d ", va_arg(list, int)); break;
    case 'd': printf("%g ", va_arg(list, double)); break;
    case 'L': printf("%Lg ", va_arg(list, long double)); break;
    case 'm': printf("%d ", va_arg(list, struct mixed).i); break;
    case 'l': printf("%ld ", va_arg(list, struct large).words[3]); break;
    }
    puts("");
}

static void twice(const char *kinds, ...) {
    va_list list, copy;
    va_start(list, kinds);
    va_copy(copy, list);
    print(kinds, list);
    print(kinds, copy);
    va_end(copy);
    va_end(list);
}

static unsigned char narrow(unsigned short n) { return n; }
typedef union { int *i; long *l; } __attribute__((transparent_union)) either;
static int first(either pointer) { return *pointer.i; }

int main(void) {
    struct large l = { { 1, 2, 3, 4, 5 } };
    struct mixed m = blend((struct bytes){ "abc" }, (struct floats){ 1, 2, 3.5 }, (struct empty){}, l, -100, (struct extended){ 0.25 });
    printf("%g %d %ld\n", m.d, m.i, l.words[4]);
    l = reversed(l);
    printf("%ld %ld %ld %d %d\n", l.words[0], l.words[4], (m.i ? reversed(l) : l).words[1], narrow(-1), first(l.words));
    twice("idmLliiiiiidddddddddm", (char)1, 2.5f, m, 3.5L, l, 4, 5, 6, 7, 8, 9, 1., 2., 3., 4., 5., 6., 7., 8., 9., m);
}
