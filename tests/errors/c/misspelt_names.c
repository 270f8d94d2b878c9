#include <stdio.h>
#define BUFFER_SIZE 64
typedef struct account { long balance; } Account;
int main(void) {
    Acount first;
    Account second = { .balence = 1 };
    account third;
    int counter = BUFER_SIZE;
    pritnf("%d\n", countr + countr);
    first.balance = third.balance;
    goto finsh;
finish:
    return second.ballance;
}
