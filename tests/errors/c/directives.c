#define LIMIT 1
#define LIMIT 2
#define TWICE(x, x) x
#define NAME(x) #y
#define JOIN(a, b) a ## b
#if LIMIT / 0
#endif
#if LIMIT +
#endif
#endif
#warning take care
#error stop here
int n = 1 JOIN(+, -) 2;
