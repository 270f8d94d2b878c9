#include <stido.h>
int main(void) { return puts("never checked"); }
