/* The stream functions that are others in disguise. Threads take turns, and each service is one step, so nothing
 * needs a lock but a sequence of calls. */
#include "internal.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#undef fread_unlocked
#undef fwrite_unlocked

int getchar(void) { return fgetc(stdin); }
int putchar(int character) { return fputc(character, stdout); }
int puts(const char *text) { return fprintf(stdout, "%s\n", text); }

int __uflow(FILE *stream) { return fgetc(stream); }
int __overflow(FILE *stream, int character) { return fputc(character, stream); }
int getchar_unlocked(void) { return fgetc(stdin); }
int putchar_unlocked(int character) { return fputc(character, stdout); }
int getc_unlocked(FILE *stream) { return fgetc(stream); }
int fgetc_unlocked(FILE *stream) { return fgetc(stream); }
int putc_unlocked(int character, FILE *stream) { return fputc(character, stream); }
int fputc_unlocked(int character, FILE *stream) { return fputc(character, stream); }
int fputs_unlocked(const char *text, FILE *stream) { return fputs(text, stream); }
char *fgets_unlocked(char *line, int size, FILE *stream) { return fgets(line, size, stream); }
size_t fread_unlocked(void *to, size_t size, size_t count, FILE *stream) { return fread(to, size, count, stream); }
size_t fwrite_unlocked(const void *from, size_t size, size_t count, FILE *to) { return fwrite(from, size, count, to); }
int fflush_unlocked(FILE *stream) { return fflush(stream); }
int feof_unlocked(FILE *stream) { return feof(stream); }
int ferror_unlocked(FILE *stream) { return ferror(stream); }

static pthread_mutex_t lock = {.__data = {.__kind = PTHREAD_MUTEX_RECURSIVE}};

void flockfile(FILE *stream) { pthread_mutex_lock(&lock); }
int ftrylockfile(FILE *stream) { return pthread_mutex_trylock(&lock); }
void funlockfile(FILE *stream) { pthread_mutex_unlock(&lock); }

void setbuf(FILE *stream, char *buffer) { setvbuf(stream, buffer, buffer ? _IOFBF : _IONBF, BUFSIZ); }
void setlinebuf(FILE *stream) { setvbuf(stream, 0, _IOLBF, 0); }

int fgetpos(FILE *stream, fpos_t *position) { return (position->__pos = ftell(stream)) < 0 ? -1 : 0; }
int fsetpos(FILE *stream, const fpos_t *position) { return fseek(stream, position->__pos, SEEK_SET); }
int fgetpos64(FILE *stream, fpos64_t *position) { return fgetpos(stream, (fpos_t *)position); }
int fsetpos64(FILE *stream, const fpos64_t *position) { return fsetpos(stream, (const fpos_t *)position); }

char *tmpnam(char name[L_tmpnam]) {
    static char own[L_tmpnam];
    return tmpnam_r(name ? name : own);
}

ssize_t getdelim(char **line, size_t *size, int delimiter, FILE *stream) {
    size_t length = 0;
    if (!*line) *size = 0;
    for (int character; (character = fgetc(stream)) != EOF;) {
        if (length + 2 > *size) {
            size_t larger = *size < 60 ? 120 : 2 * *size;
            char *moved = realloc(*line, larger);
            if (!moved) return -1;
            *line = moved, *size = larger;
        }
        (*line)[length++] = character;
        if (character == (unsigned char)delimiter) break;
    }
    if (!length) return -1;
    (*line)[length] = 0;
    return length;
}

ssize_t __getdelim(char **line, size_t *size, int end, FILE *stream) { return getdelim(line, size, end, stream); }
ssize_t getline(char **line, size_t *size, FILE *stream) { return getdelim(line, size, '\n', stream); }
