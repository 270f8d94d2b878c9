int main(void) {
    while (1) {
        if (2) {
            return 0;
