/* <fenv.h>: x86-64's constants on RV64's fcsr, which has the flags in bits 0 to 4 and the rounding mode above. */
#include "internal.h"
#include <fenv.h>

/* Keeps some bits, sets others, and returns the old value. */
int __mycc_update_fcsr(int keep, int set);

static const int exceptions[] = {FE_INEXACT, FE_UNDERFLOW, FE_OVERFLOW, FE_DIVBYZERO, FE_INVALID};
static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

static int flags_of(int wanted) {
    int flags = 0;
    for (int bit = 0; bit < 5; bit++) flags |= (wanted & exceptions[bit]) ? 1 << bit : 0;
    return flags;
}

int fetestexcept(int wanted) {
    int flags = __mycc_update_fcsr(-1, 0), raised = 0;
    for (int bit = 0; bit < 5; bit++) raised |= flags >> bit & 1 ? exceptions[bit] : 0;
    return raised & wanted;
}

int feclearexcept(int which) { return __mycc_update_fcsr(~flags_of(which), 0), 0; }
int feraiseexcept(int which) { return __mycc_update_fcsr(-1, flags_of(which)), 0; }
int fegetexceptflag(fexcept_t *saved, int which) { return *saved = fetestexcept(which), 0; }
int fesetexceptflag(const fexcept_t *saved, int which) { return feclearexcept(which), feraiseexcept(*saved & which); }

int fegetround(void) { return modes[__mycc_update_fcsr(-1, 0) >> 5 & 3]; }

int fesetround(int mode) {
    for (int number = 0; number < 4; number++)
        if (modes[number] == mode) return __mycc_update_fcsr(31, number << 5), 0;
    return 1;
}

static int fcsr_of(const fenv_t *saved) { return saved == FE_DFL_ENV ? 0 : saved->__mxcsr; }

int fegetenv(fenv_t *saved) { return saved->__mxcsr = __mycc_update_fcsr(-1, 0), 0; }
int feholdexcept(fenv_t *saved) { return saved->__mxcsr = __mycc_update_fcsr(~31, 0), 0; }
int fesetenv(const fenv_t *saved) { return __mycc_update_fcsr(0, fcsr_of(saved)), 0; }
int feupdateenv(const fenv_t *saved) { return __mycc_update_fcsr(31, fcsr_of(saved)), 0; }
