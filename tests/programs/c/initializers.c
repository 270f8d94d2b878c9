#include <stddef.h>
#include <stdio.h>

struct point { int x, y; };
struct shape { char name[4]; struct point corners[2]; union { int sides; char kind[4]; }; };
struct list { int count; short items[]; };

static int calls;
static int next(void) { return ++calls; }

#define CASES(storage) { \
    storage struct shape elided[] = { "abcd", 1, 2, 3, 4, 5, { { "z" }, .corners[1].x = 6, 7, 8 }, [3].kind = "k" }; \
    storage struct shape replaced = { .corners = { { 1, 2 }, { 3, 4 } }, .corners[0] = { .y = 9 }, .corners[1].x = 0, .sides = -1, .kind = "q" }; \
    storage int sparse[] = { [4] = 1, 2, [1 ... 2] = 7, [0] = { 3 } }, grid[2][3] = { [0][2] = 1, 2, 3 }; \
    storage int many[20] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17 }; \
    storage short halves[2][18] = { { 1, 2.5, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 70000 }, [0][1] = 9, [1][17] = 1 }; \
    storage wchar_t wide[] = L"é" "b"; \
    show(elided, sizeof elided); show(&replaced, sizeof replaced); show(sparse, sizeof sparse); show(grid, sizeof grid); \
    show(many, sizeof many); show(halves, sizeof halves); show(wide, sizeof wide); \
}

static void show(const void *object, size_t size) {
    for (size_t i = 0; i < size / sizeof(int); i++) printf("%x ", ((const int *)object)[i]);
    puts("");
}

static int table[5] = { 10, 20, 30, 40, 50 };
static const int limit = 3;
static struct { int *element; const char *text; long distance, address; int (*function)(void); struct point *literal; int folded; } addresses =
    { &table[4] - 1, "hello" + 2, &table[3] - table, (long)&table[1] + 4, next, &(struct point){ 5, 6 }, limit * 2 + "abc"[1] };
static struct list flexible = { 3, { 7, 8, 9 } };
static void *self = &self;

int main(void) {
    CASES(static)
    CASES(auto)
    printf("%d %s %ld %d %d %d\n", *addresses.element, addresses.text, addresses.distance, *(int *)addresses.address, addresses.literal->y, addresses.folded);
    int once[4] = { [0 ... 3] = addresses.function() };
    struct point p = { 1, 2 }, pair[] = { p, 3, 4 };
    p = (struct point){ p.y, p.x };
    printf("%d %d %d %d %zu %d %d\n", once[0], once[3], calls, p.x * 10 + p.y, sizeof pair, flexible.items[2], self == &self);
    for (int i = 0; i < 2; i++) {
        int *fresh = (int[2]){ i };
        printf("%d %d\n", fresh[0], fresh[1]++);
    }
}
