/* Recursion with no way out ends in a message, and not in an endless loop. */
static int descend(int depth) { return descend(depth + 1) + 1; }

int main(void) { return descend(0); }
