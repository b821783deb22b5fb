/* Reads a target's memory, which is trusted in nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PT_WORD UINT64_C(8)

struct pt_memory {
    /* False unless all @size bytes could be had. */
    bool (*read)(void *user, uint64_t address, void *bytes, size_t size);
    void *user;
};

/* Reads without the host's services, so it serves on any thread. */
struct pt_memory pt_memory_of_process(uint32_t pid);

static inline bool pt_memory_read(const struct pt_memory *memory, uint64_t address, void *bytes,
                                  size_t size)
{
    return memory->read(memory->user, address, bytes, size);
}

/* The unsigned integer of @size bytes at @address; 0 if it cannot be read. */
uint64_t pt_memory_number(const struct pt_memory *memory, uint64_t address, size_t size);

static inline uint64_t pt_memory_pointer(const struct pt_memory *memory, uint64_t address)
{
    return pt_memory_number(memory, address, PT_WORD);
}

/* The start of a C string: it is cut at the size of @text. */
struct pt_memory_text {
    char text[96];
};
bool pt_memory_read_text(const struct pt_memory *memory, uint64_t address,
                         struct pt_memory_text *text);

/* A copy of one of the target's structs, which gives several fields for one read. */
struct pt_memory_struct {
    uint32_t size;
    uint8_t bytes[512];
};
bool pt_memory_read_struct(const struct pt_memory *memory, uint64_t address, uint64_t size,
                           struct pt_memory_struct *copy);

/* The unsigned integer of @size bytes at @offset; 0 if that is outside the copy. */
uint64_t pt_memory_field(const struct pt_memory_struct *copy, uint64_t offset, size_t size);

/* Spares a run of small reads at rising addresses most of their system calls. What it gives is as
 * old as the cache, so make one for each such run: set the source, and zero the rest. */
struct pt_memory_cache {
    const struct pt_memory *source;
    uint64_t start;
    struct pt_memory_struct copy;
};
bool pt_memory_cache_read(struct pt_memory_cache *cache, uint64_t address, void *bytes,
                          size_t size);
