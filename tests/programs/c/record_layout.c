#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define LAYOUT(type, member) printf("%s: %zu %zu %zu\n", #type, sizeof(type), alignof(type), offsetof(type, member))

struct plain { char a; long double b; short c; };
struct flexible { short count; long items[]; };
struct nested { char a; union { int b; struct { char c; double d[3]; }; }; };
struct padded { char a; long : 3; char b; int : 0; char c; };
struct over { char a; alignas(32) char b; };
struct packed { char a; int b; long c __attribute__((aligned(2))); } __attribute__((packed));
struct member_packed { char a; int b __attribute__((packed)); short c; };
typedef int __attribute__((aligned(1))) loose_int;
struct loose { char a; loose_int b; };
struct atomic { char a; _Atomic struct { char bytes[4]; } b; };
#pragma pack(push, 2)
struct limited { char a; long b; int c : 20, d : 20; char e; };
_Pragma("pack(1)") struct operator { char a; long b; };
#pragma pack(pop)
struct restored { char a; long b; };
enum __attribute__((packed)) little { SOME = 200 };
typedef unsigned word __attribute__((mode(HI)));

int main(void) {
    LAYOUT(struct plain, c); LAYOUT(struct flexible, items); LAYOUT(struct nested, d[2]); LAYOUT(struct padded, c);
    LAYOUT(struct over, b); LAYOUT(struct packed, c); LAYOUT(struct member_packed, c); LAYOUT(struct loose, b);
    LAYOUT(struct atomic, b); LAYOUT(struct limited, e); LAYOUT(struct operator, b); LAYOUT(struct restored, b);
    alignas(128) char local;
    static char global __attribute__((aligned(256)));
    volatile uintptr_t addresses[] = { (uintptr_t)&local, (uintptr_t)&global };
    printf("%zu %zu %zu %d %d\n", sizeof(enum little), sizeof(word), alignof(max_align_t), (int)(addresses[0] % 128), (int)(addresses[1] % 256));
}
