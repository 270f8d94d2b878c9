uint32_t hash(const char *text, size_t length);
int main(void) {
    FILE *file = fopen("data", "r");
    struct tm when;
    char *copy = malloc(INT_MAX);
    printf("%p\n", copy);
    return file == NULL;
}
