void nothing(int n, const char *name) {
    break;
    case 1: continue;
    switch (n) { case 1: case 2 - 1: default: default: case n: ; }
    switch (name) { case 1: ; }
    goto inside;
    { int scratch[n]; inside: again: again: ; }
    goto within;
    n += ({ within: 1; });
    int unsized[*];
    return n;
}
int something(void) { return; }
