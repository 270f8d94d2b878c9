#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
    char directory[] = "filesXXXXXX", *line = NULL, bytes[8] = {0};
    size_t size;
    if (!mkdtemp(directory) || chdir(directory)) return 1;

    FILE *stream = fopen("notes", "w+");
    fprintf(stream, "first line\n42 second\n");
    rewind(stream);
    int number, length = getline(&line, &size, stream);
    fpos_t position;
    fgetpos(stream, &position);
    printf("%d %s%d", length, line, fscanf(stream, "%d", &number));
    fsetpos(stream, &position);
    ungetc(getc_unlocked(stream) + 1, stream);
    printf(" %d %s", number, fgets(line, size, stream));
    printf("%d", fgetc(stream));
    printf(" %d %ld\n", feof(stream), ftell(stream));
    fclose(stream);

    struct stat status;
    int file = open("notes", O_RDWR);
    pwrite(file, "FIRST", 5, 0);
    lseek(file, 3, SEEK_SET);
    read(file, bytes, 4);
    fstat(file, &status);
    char *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    printf("%s %ld %d %ld %.10s\n", bytes, (long)status.st_size, S_ISREG(status.st_mode), (long)status.st_nlink, mapped);
    close(file);

    rename("notes", "renamed");
    DIR *listing = opendir(".");
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.') puts(entry->d_name);
    closedir(listing);
    if (!fopen("notes", "r")) puts(strerror(errno));
    if (stat("notes", &status)) puts(strerror(errno));
    return remove("renamed") || chdir("..") || rmdir(directory);
}
