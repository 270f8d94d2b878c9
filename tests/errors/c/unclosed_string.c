const char *greeting = "hello;
int main(void) { return 0; }
