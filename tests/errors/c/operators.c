struct point { int x, y; };
void f(struct point p, struct point *q, double d, const int limit, char *text) {
    int a[2], b[2];
    register int r;
    p + p;
    d % 2;
    *d;
    q.x;
    p->x;
    a = b;
    limit++;
    d + 1 = 2;
    &r;
    a[d];
    d();
    if (p) return;
    if (text == 'x') return;
    d ? p : 1;
}
