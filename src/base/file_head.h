/* A process shows that it can read a file by giving a hash of the file's head. In ELF that takes in
 * the sizes of the segments and, as a rule, the build id. */
#pragma once

#include <stdint.h>

#define PT_FILE_HEAD 4096 /* bytes, with zeroes past the end of a shorter file */

/* FNV-1a, since code inside a target may link no library that has a hash. */
static inline uint64_t pt_file_head_hash(const uint8_t head[static PT_FILE_HEAD])
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (int i = 0; i < PT_FILE_HEAD; i++)
        hash = (hash ^ head[i]) * UINT64_C(0x100000001b3);
    return hash;
}
