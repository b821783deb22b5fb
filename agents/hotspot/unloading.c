#include "agents/hotspot/unloading.h"

#include "src/base/clock.h"

#define COUNTER "java.cls.unloadedClasses"
#define MAX_COUNTERS 2048
#define QUIET PT_SECOND

static uint64_t find_counter(const struct pt_jvm_memory *memory, const struct pt_jvm_layout *layout)
{
    uint64_t start = pt_jvm_pointer(memory, layout->statics.counters);
    uint64_t count = pt_jvm_number(memory, start + layout->counters.count, 4);
    uint64_t entry = start + pt_jvm_number(memory, start + layout->counters.first, 4);

    for (uint64_t i = 0; i < MIN(count, MAX_COUNTERS); i++) {
        uint64_t name_offset = pt_jvm_number(memory, entry + layout->counter.name, 4);
        struct pt_jvm_text name;

        if (pt_jvm_read_text(memory, entry + name_offset, &name) && g_str_equal(name.text, COUNTER))
            return entry + pt_jvm_number(memory, entry + layout->counter.value, 4);
        entry += pt_jvm_number(memory, entry + layout->counter.length, 4);
    }
    return 0;
}

uint64_t pt_jvm_unloading_last(struct pt_jvm_unloading *unloading)
{
    uint64_t count;

    if (!unloading->sought)
        unloading->counter = find_counter(unloading->memory, unloading->layout);
    unloading->sought = true;

    uint64_t now = pt_now();
    if (!pt_jvm_read(unloading->memory, unloading->counter, &count, sizeof(count)))
        return unloading->noticed;
    unloading->looked = now;
    if (count != unloading->count) {
        unloading->count = count;
        unloading->noticed = pt_now();
    }
    return unloading->noticed;
}

bool pt_jvm_unloading_was_quiet(struct pt_jvm_unloading *unloading, uint64_t seen)
{
    uint64_t last = pt_jvm_unloading_last(unloading);

    return !last || last + QUIET < seen;
}

bool pt_jvm_unloading_is_ruled_out(struct pt_jvm_unloading *unloading, uint64_t from, uint64_t to)
{
    if (unloading->counter && unloading->looked < to)
        pt_jvm_unloading_last(unloading);
    return unloading->looked >= to && unloading->noticed + QUIET < from;
}
