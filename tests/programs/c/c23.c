#include <stdckdint.h>
#include <stdio.h>

constexpr int size = 1'0 + 0b10;
static_assert(size == 12);
thread_local bool ready = true;
enum small : unsigned char { LAST = 255 };
struct [[gnu::packed]] packed { char a; int b; };
static const unsigned char own_start[] = {
#embed "c23.c" limit(8) suffix(, 0)
};

[[nodiscard, vendor::unknown(1, "two")]] static int second(int, [[maybe_unused]] int b) { return b; }

int main(void) {
    constexpr double half = 0.5;
    auto scaled = half * size;
    const int fixed = 1;
    typeof_unqual(fixed) changeable = {};
    alignas(8) int table[size] = {}, *nothing = nullptr;
    switch (++changeable) {
    case 1:
        int declared = 2;
        changeable += declared;
        [[fallthrough]];
    default:
    }
#ifdef UNSET
#elifdef EOF
    printf("%g %d %d %d %zu %zu\n", scaled, changeable, table[11], nothing == nullptr, sizeof(LAST), sizeof(struct packed));
#endif
    short sum;
    printf("%s %d %d %zu %d\n", own_start, ready && !false, second(1, 2), alignof(long), ckd_add(&sum, 30000, 30000));
}
