#include <stdio.h>
#include "shared.h"
#include "./shared.h"

static int own = 1;
int sized[];
int sized[3];
__attribute__((weak)) int overridden(void) { return 1; }
_Thread_local int per_thread = 4;

int main(void) {
    counted();
    printf("%d ", from_other());
    printf("%d %d %d %zu %d %d %d\n", own, tentative, counted(), sizeof sized, overridden(), doubled(per_thread), other_doubled == doubled);
}
