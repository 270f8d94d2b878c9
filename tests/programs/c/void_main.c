int printf(const char *, ...);
void main(void) { printf("nothing returned\n"); }
