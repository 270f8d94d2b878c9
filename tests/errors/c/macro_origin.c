#define FIELD(record) ((record).size)
#define DOUBLE_SIZE(record) (2 * FIELD(record))
struct box { int width; };
int measure(struct box b) { return DOUBLE_SIZE(b); }
