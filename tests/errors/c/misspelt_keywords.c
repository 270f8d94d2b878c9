stuct pair { int a, b; };
int main(void) {
    itn count = 3;
    whiel (count > 0) { count--; }
    for (;;) { braek; }
    retrun 0;
}
