#include <stdatomic.h>
#include <stdio.h>

struct pair { short a, b; };
struct triple { long a, b, c; };

int main(void) {
    atomic_int counter = 5;
    _Atomic double real = 1.5;
    _Atomic(long *) cursor = (long[]){ 10, 20, 30 };
    _Atomic struct pair pair = (struct pair){ 1, 2 };
    _Atomic struct triple triple = (struct triple){ 1, 2, 3 };
    _Atomic long double extended = 2;
    counter *= 3;
    real += counter++;
    extended /= 8;
    cursor++;
    printf("%d %g %ld %Lg\n", counter, real, *cursor, extended);
    printf("%d ", atomic_fetch_sub(&counter, 6));
    printf("%d ", atomic_exchange(&counter, 7));
    int expected = 1;
    printf("%d ", atomic_compare_exchange_strong(&counter, &expected, 8));
    printf("%d ", atomic_compare_exchange_strong(&counter, &expected, 9));
    printf("%d %d\n", expected, atomic_load_explicit(&counter, memory_order_acquire));
    struct pair old = atomic_exchange(&pair, ((struct pair){ 3, 4 })), now = pair;
    struct triple wanted = { 1, 2, 3 };
    atomic_compare_exchange_strong(&triple, &wanted, ((struct triple){ 4, 5, 6 }));
    wanted = triple;
    printf("%d %d %ld\n", old.b, now.b, wanted.c);
    atomic_flag flag = ATOMIC_FLAG_INIT;
    printf("%d ", atomic_flag_test_and_set(&flag));
    printf("%d ", atomic_flag_test_and_set(&flag));
    unsigned char plain = 250;
    printf("%d ", __sync_add_and_fetch(&plain, 10));
    printf("%d ", __atomic_nand_fetch(&plain, 6, __ATOMIC_RELAXED));
    printf("%d ", __sync_val_compare_and_swap(&plain, 251, 1));
    printf("%d\n", __sync_bool_compare_and_swap(&plain, 2, 3));
}
