/* Structures reached through pointers: shortest paths with a binary heap, and a scanner written as a state machine. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { int to, length; } Road;
typedef struct { Road *roads; int count, distance; } Town;
typedef struct { int distance, town; } Visit;
typedef struct { Visit *items; size_t count, room; } Heap;
typedef struct { const char *at; int line; long words, numbers, strings; } Scanner;

static void push(Heap *heap, Visit visit) {
    if (heap->count == heap->room)
        heap->items = realloc(heap->items, (heap->room = heap->room * 2 + 16) * sizeof visit);
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].distance > visit.distance; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = visit;
}

static Visit pop(Heap *heap) {
    Visit first = heap->items[0], last = heap->items[--heap->count];
    size_t at = 0, child;
    while ((child = 2 * at + 1) < heap->count) {
        if (child + 1 < heap->count && heap->items[child + 1].distance < heap->items[child].distance)
            child++;
        if (last.distance <= heap->items[child].distance)
            break;
        heap->items[at] = heap->items[child];
        at = child;
    }
    heap->items[at] = last;
    return first;
}

static long total_distance(Town *towns, int count, int start) {
    Heap heap = {0};
    long total = 0;
    for (int i = 0; i < count; i++)
        towns[i].distance = 1 << 30;
    push(&heap, (Visit){towns[start].distance = 0, start});
    while (heap.count) {
        Visit visit = pop(&heap);
        Town *town = &towns[visit.town];
        if (visit.distance > town->distance)
            continue;
        total += visit.distance;
        for (Road *road = town->roads; road < town->roads + town->count; road++)
            if (visit.distance + road->length < towns[road->to].distance)
                push(&heap, (Visit){towns[road->to].distance = visit.distance + road->length, road->to});
    }
    free(heap.items);
    return total;
}

static void scan(Scanner *scanner) {
    enum { BETWEEN, WORD, NUMBER, STRING } state = BETWEEN;
    for (unsigned char c; (c = *scanner->at); scanner->at++) {
        scanner->line += c == '\n';
        switch (state) {
        case BETWEEN: state = isalpha(c) ? WORD : isdigit(c) ? NUMBER : c == '"' ? STRING : BETWEEN; break;
        case WORD: if (!isalnum(c)) scanner->words++, state = BETWEEN; break;
        case NUMBER: if (!isdigit(c) && c != '.') scanner->numbers++, state = BETWEEN; break;
        case STRING: if (c == '"') scanner->strings++, state = BETWEEN; break;
        }
    }
}

int main(int argc, char **argv) {
    enum { TOWNS = 20000, ROADS = 5, TEXT = 400000 };
    static const char *const phrases[] = {"total ", "= 3.25;\n", "\"a quoted name\" ", "if (count2 > 17) ", "x + y\n"};
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    unsigned seed = 1;
    Town *towns = malloc(TOWNS * sizeof *towns);
    char *text = malloc(TEXT + 32);
    for (int i = 0; i < TOWNS; i++) {
        towns[i] = (Town){malloc(ROADS * sizeof(Road)), ROADS, 0};
        for (int j = 0; j < ROADS; j++)
            seed = seed * 1664525u + 1013904223u, towns[i].roads[j] = (Road){(seed >> 8) % TOWNS, 1 + seed % 97};
    }
    for (int length = 0; length < TEXT;)
        length += sprintf(text + length, "%s", phrases[((seed = seed * 1664525u + 1013904223u) >> 20) % 5]);
    Scanner scanner = {0};
    long total = 0;
    for (int round = 0; round < scale * 8; round++) {
        total += total_distance(towns, TOWNS, round);
        scanner.at = text + round;
        scan(&scanner);
    }
    printf("distance %ld\nscanned %d %ld %ld %ld\n", total, scanner.line, scanner.words, scanner.numbers, scanner.strings);
    return 0;
}
