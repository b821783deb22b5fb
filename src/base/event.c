#include "src/base/event.h"

#include <string.h>

#include "src/base/stack_page.h"

/* Lays borrowed parts out one after another. Without memory it only measures them. */
struct packer {
    uint8_t *memory;
    size_t size;
};

static const void *pack(struct packer *packer, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;

    void *copy = packer->memory ? memcpy(packer->memory + packer->size, bytes, size) : NULL;
    packer->size += (size + 7) & ~(size_t)7;
    return copy;
}

static void pack_text(struct packer *packer, const char **text)
{
    *text = pack(packer, *text, *text ? strlen(*text) + 1 : 0);
}

static void pack_sample(struct packer *packer, struct pt_sample_event *sample)
{
    sample->values = pack(packer, sample->values, sample->value_count * sizeof(*sample->values));
    sample->access = pack(packer, sample->access, sizeof(*sample->access));
    sample->branches =
        pack(packer, sample->branches, sample->branch_count * sizeof(*sample->branches));
    sample->kernel_chain =
        pack(packer, sample->kernel_chain, sample->kernel_depth * sizeof(uint64_t));
    sample->user_chain = pack(packer, sample->user_chain, sample->user_depth * sizeof(uint64_t));
    sample->registers = pack(packer, sample->registers, sizeof(*sample->registers));
    sample->stack = pack(packer, sample->stack, sample->stack_size);
    sample->overflow_bytes = pack(packer, sample->overflow_bytes, sample->overflow_size);
}

static void pack_parts(struct packer *packer, struct pt_event *event)
{
    switch (event->kind) {
    case PT_EVENT_SAMPLE:
        pack_sample(packer, &event->sample);
        break;
    case PT_EVENT_MAPPING:
        pack_text(packer, &event->mapping.path);
        break;
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
        pack_text(packer, &event->name);
        break;
    case PT_EVENT_COUNTER:
        pack_text(packer, &event->counter.name);
        pack_text(packer, &event->counter.formula);
        break;
    case PT_EVENT_NOTE:
        pack_text(packer, &event->note.text);
        pack_text(packer, &event->note.remedy);
        break;
    case PT_EVENT_MESSAGE:
        pack_text(packer, &event->message.agent);
        event->message.bytes = pack(packer, event->message.bytes, event->message.size);
        pack_sample(packer, &event->message.stack);
        break;
    case PT_EVENT_STACK_PAGES:
        event->stack_pages.pages = pack(packer, event->stack_pages.pages,
                                        event->stack_pages.count * sizeof(struct pt_stack_page));
        break;
    case PT_EVENT_FACT:
        pack_text(packer, &event->fact.key);
        pack_text(packer, &event->fact.value);
        break;
    default:
        break;
    }
}

size_t pt_event_size(const struct pt_event *event)
{
    struct packer packer = {.size = sizeof(*event)};
    struct pt_event scratch = *event;

    pack_parts(&packer, &scratch);
    return packer.size;
}

struct pt_event *pt_event_copy(const struct pt_event *event, void *memory)
{
    struct packer packer = {.memory = memory, .size = sizeof(*event)};
    struct pt_event *copy = memory;

    *copy = *event;
    if (event->kind == PT_EVENT_SAMPLE)
        copy->sample.stack_is_lent = false;
    pack_parts(&packer, copy);
    return copy;
}
