/* Reads of a made-up target. */
#include "agents/lib/memory.h"
#include "tests/support/check.h"

#define START 0x1000
#define SIZE 1000

/* Each byte is the low end of its address. */
static bool read_target(void *reads, uint64_t address, void *bytes, size_t size)
{
    ++*(int *)reads;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = address + i;
    return address >= START && address + size <= START + SIZE;
}

TEST(a_cache_saves_reads_and_reaches_the_end_of_a_mapping)
{
    int reads = 0;
    struct pt_memory_cache cache = {.source = &(struct pt_memory){read_target, &reads}};
    uint8_t bytes[8];

    for (uint64_t at = START; at + sizeof(bytes) <= START + SIZE; at += 4) {
        REQUIRE(pt_memory_cache_read(&cache, at, bytes, sizeof(bytes)));
        CHECK(bytes[0] == (uint8_t)at && bytes[7] == (uint8_t)(at + 7));
        CHECK(at > START + 500 || reads == 1);
    }
    CHECK(!pt_memory_cache_read(&cache, START + SIZE - 1, bytes, sizeof(bytes)));
    CHECK(!pt_memory_cache_read(&cache, START - 1, bytes, sizeof(bytes)));
}
