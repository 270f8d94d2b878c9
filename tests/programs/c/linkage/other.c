#include "shared.h"

extern int doubled(int);
extern _Thread_local int per_thread;
int (*other_doubled)(int) = doubled;
static int own = 20;
int overridden(void) { return 2; }
int from_other(void) { tentative = 5; per_thread++; return own + counted(); }
