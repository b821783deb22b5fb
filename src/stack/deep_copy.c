#include "src/stack/deep_copy.h"

#include <glib.h>
#include <string.h>

#include "src/base/stack_page.h"
#include "src/unwind/arch.h"

#define PAGE ((size_t)PT_STACK_PAGE_SIZE)

/* No address of code or of a frame looks like this, so a walk that needs such a page ends there. */
#define UNKNOWN_BYTE 0xff

struct pt_deep_copy {
    uint32_t capacity;      /* in pages */
    uint64_t *fingerprints; /* by index; 0 for a page that has not come */
    uint8_t *bytes;         /* in the order of addresses, so index 0 is last */
};

static void grow(struct pt_deep_copy *copy, uint32_t needed)
{
    uint32_t capacity = MIN(MAX(needed, copy->capacity * 2), PT_MAX_DEEP_PAGES);
    uint32_t added = capacity - copy->capacity;

    copy->fingerprints = g_renew(uint64_t, copy->fingerprints, capacity);
    memset(copy->fingerprints + copy->capacity, 0, added * sizeof(uint64_t));
    copy->bytes = g_realloc(copy->bytes, capacity * PAGE);
    memmove(copy->bytes + added * PAGE, copy->bytes, copy->capacity * PAGE);
    copy->capacity = capacity;
}

static void put(struct pt_deep_copy *copy, const struct pt_stack_page *page)
{
    if (page->index >= copy->capacity)
        grow(copy, page->index + 1);

    uint8_t *place = copy->bytes + (copy->capacity - 1 - page->index) * PAGE;
    if (page->readable)
        memcpy(place, page->words, PAGE);
    else
        memset(place, UNKNOWN_BYTE, PAGE);
    copy->fingerprints[page->index] = page->fingerprint;
}

void pt_deep_copy_update(struct pt_deep_copy **copy, const struct pt_stack_page *pages,
                         uint32_t count)
{
    if (!*copy)
        *copy = g_new0(struct pt_deep_copy, 1);
    for (uint32_t i = 0; i < count; i++)
        if (pages[i].index < PT_MAX_DEEP_PAGES)
            put(*copy, &pages[i]);
}

void pt_deep_copy_destroy(struct pt_deep_copy *copy)
{
    if (!copy)
        return;
    g_free(copy->fingerprints);
    g_free(copy->bytes);
    g_free(copy);
}

bool pt_deep_copy_apply(const struct pt_deep_copy *copy, struct pt_sample_event *sample)
{
    uint64_t size = sample->deep.top - sample->deep.sp;
    uint64_t digest = 0;

    if (!copy || size > copy->capacity * PAGE)
        return false;
    for (size_t index = 0; index * PAGE < size; index++)
        digest += copy->fingerprints[index];
    if (digest != sample->deep.digest)
        return false;

    /* A precise sample's registers are older than the interrupt in which the pages were read. */
    uint64_t sp = sample->registers ? sample->registers->value[pt_arch.sp] : sample->deep.sp;
    if (sp >= (sample->deep.sp & -PAGE) && sp < sample->deep.top) {
        sample->stack_size = sample->deep.top - sp;
        sample->stack = copy->bytes + copy->capacity * PAGE - sample->stack_size;
    }
    return true;
}
