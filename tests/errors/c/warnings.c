#include <stdio.h>
#include <stdlib.h>
int sign(int n) { if (n < 0) return -1; else if (n > 0) return 1; }
int forever(void) { for (;;) {} }
int quits(int n) { switch (n) { case 0: return 1; default: exit(1); } }
void report(const char *, ...) __attribute__((format(printf, 1, 2)));
int main(void) {
    long big = 1;
    double ratio = 0.5;
    int n = 0;
    printf("%d %s\n", big, n);
    printf("%d of %d\n", n);
    printf("done\n", n);
    printf("100%\n");
    printf("%*.*f %zu %% %5.2Lf\n", n, n, ratio, sizeof n, 1.0L);
    scanf("%d %f %*d %[^]x]", n, &ratio, (char[4]){ 0 });
    report("%d", ratio);
}
