#define MAX(a, b) ((a) > (b) ? (a) : (b))
int n = MAX(1, 2, 3);
