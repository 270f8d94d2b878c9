int main(void) {
    int n = 3, total = ;
    for (int i = 0, i < n; i++) total += i;
    if n > 2 return 1;
    total = total * / 2;
    else total = 0;
    switch (n) { case 1; break; }
    int 2nd = 4;
    do { n--; } while (n)
    return total.;
}
