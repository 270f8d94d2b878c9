#include <stdlib.h>
#include <string.h>

char *volatile kept, *volatile inside, *volatile lost;

int main(void) {
    kept = malloc(1000);
    inside = (char *)malloc(2000) + 1500;
    for (int round = 0; round < 3; round++) lost = malloc(100);
    lost = strdup("nine bytes");
    lost = malloc(5000);
    free(lost);
    lost = 0;
    return 0;
}
