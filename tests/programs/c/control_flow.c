#include <stdio.h>

static int trace(int n) { printf("<%d>", n); return n; }

static void duff(int count) {
    int rounds = (count + 3) / 4;
    switch (count % 4) {
    case 0: do { putchar('0');
    case 3:      putchar('3');
    case 2:      putchar('2');
    case 1:      putchar('1');
            } while (--rounds > 0);
    }
    puts("");
}

static const char *classify(long n) {
    switch (n) {
        int skipped;
    default: return "other";
    case -3 ... 3: skipped = 1; return skipped ? "small" : "";
    case 1L << 40: return "far";
    }
}

static int run(const unsigned char *code) {
    static const int offsets[] = { &&add - &&add, &&twice - &&add, &&stop - &&add };
    int total = 0;
    goto *(&&add + offsets[*code++]);
add: total += 3; goto *(&&add + offsets[*code++]);
twice: total *= 2; goto *(&&add + offsets[*code++]);
stop: return total;
}

#define FIND(n) ({ __label__ found; int i = 0; for (;; i++) if (i * i >= n) goto found; found: i; })

int main(void) {
    duff(6);
    printf("%s %s %s %s\n", classify(-3), classify(4), classify(1L << 40), classify(0));
    printf("%d %d %d\n", run((unsigned char[]){ 0, 1, 1, 0, 2 }), FIND(50), FIND(4));
    if ((trace(0) && trace(1)) || !(trace(2) || trace(3)) || (trace(4), trace(0) ?: trace(5))) puts("yes");
    int n = 0;
    goto inside;
    while (n < 3) {
        if (0) { inside: putchar('i'); }
        switch (n++) { case 1: continue; }
        putchar('0' + n);
    }
    for (n = 0; ; n++) { ({ if (n == 2) break; }); }
    if (n) if (!n) puts("inner"); else puts(" dangling");
    return n - 2;
}
