#include <stdio.h>

#define TEXT(...) #__VA_ARGS__
#define SHOW(...) puts(TEXT(__VA_ARGS__))
#define CAT(a, b) a ## b
#define EMPTY
#define loop loop + 1
#define ping(x) pong(x) ping
#define pong(x) ping(x) x
#define APPLY(f) f(2)
#define left(a) a * right
#define right(a) left(a)
#define LOG(format, ...) log(format, ## __VA_ARGS__)
#define NAMED(first, rest...) [rest] first
#define OPTION(a, ...) a __VA_OPT__(: CAT(a, __VA_ARGS__)) #__VA_OPT__(yes a)
#define OPEN TEXT(
#define VALUE 1
#pragma push_macro("VALUE")
#undef VALUE
#define VALUE 2
int inner = VALUE;
#pragma pop_macro("VALUE")

#if -1 < 0u || (2 || 1 / 0) != 1 || 'a' != 97 || (1 ? -1 : 0u) < 0 || UNKNOWN || -1 >> 63 != -1
#error arithmetic
#elif 0
it's not C: "/*" and
#if 1
#else
#endif
/*
#endif
*/
#elif defined(CAT) && defined EMPTY && __has_include(<stdio.h>) && !__has_include("absent.h") && __has_attribute(packed)
int chosen = 1;
#else
#error choice
#endif

%:define DIGRAPH(a) a<:0:>
int main(void) <%
    SHOW(loop, ping(1), APPLY(ping), left(2)(9));
    SHOW(CAT(,) CAT(a,) CAT(,b) CAT(1,e) CAT(<,<=) CAT(VAL,UE) CAT(EMPTY,EMPTY));
    SHOW(LOG("a") LOG("a", 1, 2) NAMED(1, 2, (3, 4)) NAMED(5));
    SHOW(OPTION(x) OPTION(x, EMPTY) OPTION(x, y));
    puts(TEXT(  spaced   /* out */ "a\n\"b" '\'' @
        <:next:>));
    SHOW(-EMPTY- EMPTY+ APPLY(
#ifdef VALUE
        yes
#endif
    ));
    pri\
ntf("%d %d %d %d spli\
ced\n", inner, VALUE, chosen, DIGRAPH((int[]){ 4 })); // continued \
    puts("in a comment");
    printf("%d %d\n", __LINE__, __COUNTER__ + __COUNTER__);
#line 500 "elsewhere.c"
    printf("%s %d %s\n", __FILE__, __LINE__, __func__);
    int caf\u00e9 = 0;
    return café;
%>
