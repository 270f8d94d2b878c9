int a; /* the end
int b;
