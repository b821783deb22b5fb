#include "agents/lib/memory.h"

#include <sys/uio.h>

#define SMALLEST_PAGE 4096

static bool read_process(void *pid, uint64_t address, void *bytes, size_t size)
{
    return address &&
           process_vm_readv(GPOINTER_TO_INT(pid), &(struct iovec){bytes, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

struct pt_memory pt_memory_of_process(uint32_t pid)
{
    return (struct pt_memory){read_process, GUINT_TO_POINTER(pid)};
}

uint64_t pt_memory_number(const struct pt_memory *memory, uint64_t address, size_t size)
{
    uint64_t number = 0;

    return pt_memory_read(memory, address, &number, size) ? number : 0;
}

bool pt_memory_read_text(const struct pt_memory *memory, uint64_t address,
                         struct pt_memory_text *text)
{
    size_t most = sizeof(text->text) - 1;
    size_t in_page = MIN(most, SMALLEST_PAGE - address % SMALLEST_PAGE);

    *text = (struct pt_memory_text){0};
    return pt_memory_read(memory, address, text->text, most) ||
           pt_memory_read(memory, address, text->text, in_page);
}

bool pt_memory_read_struct(const struct pt_memory *memory, uint64_t address, uint64_t size,
                           struct pt_memory_struct *copy)
{
    copy->size = MIN(size, sizeof(copy->bytes));
    return pt_memory_read(memory, address, copy->bytes, copy->size);
}

uint64_t pt_memory_field(const struct pt_memory_struct *copy, uint64_t offset, size_t size)
{
    uint64_t number = 0;

    if (offset <= copy->size && size <= copy->size - offset)
        memcpy(&number, copy->bytes + offset, size);
    return number;
}

bool pt_memory_cache_read(struct pt_memory_cache *cache, uint64_t address, void *bytes, size_t size)
{
    struct pt_memory_struct *copy = &cache->copy;

    if (size > copy->size || address - cache->start > copy->size - size) {
        cache->start = address;
        if (!pt_memory_read_struct(cache->source, address, sizeof(copy->bytes), copy))
            copy->size = 0;
        if (size > copy->size) /* the mapping may end before the copy would */
            return pt_memory_read(cache->source, address, bytes, size);
    }
    memcpy(bytes, copy->bytes + (address - cache->start), size);
    return true;
}
