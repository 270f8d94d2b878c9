/* Signed division by zero raises SIGFPE, as it does under gcc. */
int main(int argc, char **argv) {
    return (int)argv[0][0] / (argc - 1);
}
