/* Compresses the file that the argument names with zlib or bzip2, writes the result, and checks that it expands again. */
#include <stdio.h>
#include <string.h>

#ifdef BZIP2
#include "bzlib.h"
typedef unsigned Length;
#define PACK(to, room, from, length) BZ2_bzBuffToBuffCompress(to, room, from, length, 9, 0, 0)
#define UNPACK(to, room, from, length) BZ2_bzBuffToBuffDecompress(to, room, from, length, 0, 0)
#else
#include "zlib.h"
typedef uLongf Length;
#define PACK(to, room, from, length) compress2((Bytef *)(to), room, (Bytef *)(from), length, 9)
#define UNPACK(to, room, from, length) uncompress((Bytef *)(to), room, (Bytef *)(from), length)
#endif

static char original[1 << 20], packed[1 << 21], restored[1 << 20];

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    Length length = (Length)fread(original, 1, sizeof original, file);
    Length packed_length = sizeof packed, restored_length = sizeof restored;
    if (PACK(packed, &packed_length, original, length) || UNPACK(restored, &restored_length, packed, packed_length))
        return 1;
    fwrite(packed, 1, packed_length, stdout);
    return restored_length != length || memcmp(original, restored, length) != 0;
}
