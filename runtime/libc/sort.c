/* Sorting and searching. qsort is a stable merge sort, so equal elements end up as they do with glibc. */
#include "internal.h"
#include <stdlib.h>
#include <string.h>

struct order {
    int (*compare)(const void *, const void *, void *);
    void *context;
    size_t size;
    char *spare;
    /* Whether elements can be moved as words. */
    int words;
};

static void merge_sort(char *base, size_t count, const struct order *order) {
    if (count < 2) return;
    size_t size = order->size;
    char *left = base, *middle = base + count / 2 * size, *right = middle, *end = base + count * size;
    merge_sort(left, count / 2, order);
    merge_sort(right, count - count / 2, order);
    char *to = order->spare;
    for (; left < middle && right < end; to += size) {
        char *from = left;
        if (order->compare(left, right, order->context) <= 0) left += size;
        else from = right, right += size;
        if (!order->words) memcpy(to, from, size);
        else if (size == 4) *(int *)to = *(int *)from;
        else for (size_t at = 0; at < size; at += 8) *(long *)(to + at) = *(long *)(from + at);
    }
    memmove(base + (to - order->spare), left, middle - left);
    memcpy(base, order->spare, to - order->spare);
}

void qsort_r(void *base, size_t count, size_t size, int (*compare)(const void *, const void *, void *), void *context) {
    long small[128];
    struct order order = {compare, context, size, (char *)small, size == 4 || (size % 8 == 0 && size <= 64)};
    /* qsort has no way to report failure. */
    if (count * size > sizeof small && !(order.spare = malloc(count * size))) abort();
    merge_sort(base, count, &order);
    if (order.spare != (char *)small) free(order.spare);
}

void qsort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    qsort_r(base, count, size, (int (*)(const void *, const void *, void *))compare, 0);
}

void *bsearch(const void *key, const void *base, size_t count, size_t size, comparison_fn_t compare) {
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = (low + high) / 2;
        char *element = (char *)base + middle * size;
        int order = compare(key, element);
        if (!order) return element;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return 0;
}
