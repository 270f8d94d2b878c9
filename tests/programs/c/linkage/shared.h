#pragma once
struct once { int n; };
int tentative;
inline int doubled(int n) { return 2 * n; }
static inline int counted(void) { static int count; return ++count; }
int never_defined(void);
static inline int unused(void) { return never_defined(); }
int from_other(void);
extern int (*other_doubled)(int);
