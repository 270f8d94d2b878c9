struct point { int x, y; };
void move(struct point *p, int by);
int length(const char *text) {
    struct point p = 1;
    int *address = 5;
    char letter = "a";
    char *mutable = text;
    long *wide = address;
    move(p, 1);
    move(&p);
    p = (struct point)letter;
    return text;
}
