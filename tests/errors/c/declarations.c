int count;
long count;
int twice(void) { return 1; }
int twice(void) { return 2; }
extern int hidden;
static int hidden;
void nothing;
unsigned float odd;
struct node { struct node next; int a, a; int wide : 40; };
union node *other;
const int size = 4;
int table[size], negative[-1];
int copy = count;
int few[2] = { 1, 2, 3 };
int early(void) { return late(); }
double late(void) { int x; int x; return 0; }
_Static_assert(sizeof(long) == 4, "long is 32 bits");
