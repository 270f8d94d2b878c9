// The sieve of Eratosthenes.
#include <stdio.h>

enum { LIMIT = 20000000 };
static char composite[LIMIT];

int count_primes(long limit) {
    int count = 0;
    for (long n = 2; n < limit; n++) {
        if (composite[n])
            continue;
        count++;
        for (long m = n * n; m < limit; m += n)
            composite[m] = 1;
    }
    return count;
}

int main(void) {
    printf("%d primes\n", count_primes(LIMIT));
    return 0;
}
