static inline void unused(void) { __asm__("cli"); }
int main(void) { __asm__ volatile("rdtsc" ::: "rax", "rdx"); }
