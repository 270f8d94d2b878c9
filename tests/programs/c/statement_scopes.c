// Each selection and iteration statement is a block, as is each of its substatements (C17 6.8.4p3, 6.8.5p5).
// What a definition's parameter list declares lasts to the end of its body (6.2.1p4).
#include <stdio.h>

typedef char name;
enum { LIMIT = 1 };
struct tag { char bytes[1]; };

static int value;

static void check_branches(int condition) {
    if (condition) value = sizeof(enum { LIMIT = 2, name = 30 }) + name + sizeof(struct tag { char bytes[7]; });
    else value = (name)300 + LIMIT + sizeof(struct tag);
    printf("branch %d: %d\n", condition, value);
    if (condition) value = sizeof(enum { OWN = 3 }) * OWN;
    else value = sizeof(enum { OWN = 4 }) * OWN;
    printf("same name %d: %d\n", condition, value);
    if (sizeof(enum { LIMIT = 5 }) && condition) value = sizeof(enum { LIMIT = 6 }) * LIMIT;
    else value = LIMIT;
    printf("condition %d: %d %d\n", condition, value, LIMIT);
}

static void check_loops(void) {
    do value = sizeof(enum { LIMIT = 2, name = 3 }) * name;
    while (value += (name)257 + LIMIT, 0);
    printf("do body: %d\n", value);
    do value = 0;
    while (sizeof(enum { LIMIT = 7, name = 8 }) && (value = name + LIMIT) == 0);
    name after_do = LIMIT;
    printf("do condition: %d %d\n", value, after_do);
    while (sizeof(enum { LIMIT = 9 }) && value != 40) value = sizeof(enum { LIMIT = 10 }) * LIMIT;
    for (int name = 0; name < 2; name += LIMIT) value += sizeof(enum { name = 11, LIMIT = 12 }) + name;
    name after_for = LIMIT;
    printf("while and for: %d %d\n", value, after_for);
    switch (sizeof(enum { LIMIT = 4, name = 13 }))
    case LIMIT: value = name + sizeof(enum { LIMIT = 14 }) + LIMIT;
    name after_switch = LIMIT;
    printf("switch: %d %d\n", value, after_switch);
}

static int add_enumerator(enum { name = 20 } addend) { return name + addend; }

static int (*ignore_result_parameters(struct tag { int member; } *pointer))(enum { name } unused) {
    name size = sizeof(struct tag);
    value = size;
    return 0;
}

static int keep_outer_names(int (*callback)(int name, enum { LIMIT = 50 } unused), name last) { return last + LIMIT; }

int main(void) {
    check_branches(1);
    check_branches(0);
    check_loops();
    ignore_result_parameters(0);
    printf("parameters: %d %d %d %d\n", add_enumerator(1), value, keep_outer_names(0, 2), (int)sizeof(name));
}
