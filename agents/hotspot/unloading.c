#include "agents/hotspot/unloading.h"

#include "src/base/clock.h"

#define COUNTER "java.cls.unloadedClasses"
#define MAX_COUNTERS 2048
#define QUIET PT_SECOND
#define LATELY (3 * PT_SECOND)
#define MAX_LOADERS (1 << 16)
#define PAUSE_PER_LOADER (20 * PT_MICROSECOND) /* twenty times what it takes to read one */

static uint64_t find_counter(const struct pt_memory *memory, const struct pt_jvm_layout *layout)
{
    uint64_t start = pt_memory_pointer(memory, layout->statics.counters);
    uint64_t count = pt_memory_number(memory, start + layout->counters.count, 4);
    uint64_t entry = start + pt_memory_number(memory, start + layout->counters.first, 4);

    for (uint64_t i = 0; i < MIN(count, MAX_COUNTERS); i++) {
        uint64_t name_offset = pt_memory_number(memory, entry + layout->counter.name, 4);
        struct pt_memory_text name;

        if (pt_memory_read_text(memory, entry + name_offset, &name) &&
            g_str_equal(name.text, COUNTER))
            return entry + pt_memory_number(memory, entry + layout->counter.value, 4);
        entry += pt_memory_number(memory, entry + layout->counter.length, 4);
    }
    return 0;
}

/* The tables have the count of all collections, which that of the whole heap's follows. */
static uint64_t full_collections(const struct pt_jvm_unloading *unloading)
{
    const struct pt_jvm_layout *layout = unloading->layout;
    uint64_t heap = pt_memory_pointer(unloading->memory, layout->statics.java_heap);

    return pt_memory_number(unloading->memory, heap + layout->java_heap.collections + 4, 4);
}

/* A concurrent collection is counted at its start, and unloads later. That shows in the list of
 * class loaders, which otherwise only grows at its head. */
static uint64_t count_departures(struct pt_jvm_unloading *unloading, uint64_t now)
{
    const struct pt_jvm_layout *layout = unloading->layout;
    uint64_t newest = pt_memory_pointer(unloading->memory, layout->statics.loaders);
    uint64_t count = 0;
    uint64_t known = 0;

    if (!newest || (newest == unloading->loaders.newest && now < unloading->loaders.time))
        return unloading->loaders.departures;
    for (uint64_t loader = newest; loader && count < MAX_LOADERS; count++) {
        known += known || loader == unloading->loaders.newest;
        loader = pt_memory_pointer(unloading->memory, loader + layout->loader.older);
    }

    /* A list that was cut short by the JVM's exit says nothing. */
    if (pt_memory_pointer(unloading->memory, layout->statics.loaders))
        unloading->loaders.departures += known != unloading->loaders.count;
    unloading->loaders.newest = newest;
    unloading->loaders.count = count;
    unloading->loaders.time = now + count * PAUSE_PER_LOADER;
    return unloading->loaders.departures;
}

/* The JVM had @count at some moment after @before. */
static void extend(struct pt_jvm_epochs *epochs, uint64_t count, uint64_t before)
{
    if (epochs->latest && count == epochs->count) {
        epochs->kept[epochs->latest % PT_JVM_KEPT_EPOCHS].last = before;
        return;
    }
    epochs->count = count;
    epochs->latest++;
    epochs->kept[epochs->latest % PT_JVM_KEPT_EPOCHS] =
        (struct pt_jvm_epoch){epochs->latest, pt_now(), before};
}

static void look(struct pt_jvm_unloading *unloading)
{
    const struct pt_memory *memory = unloading->memory;
    const struct pt_jvm_layout *layout = unloading->layout;
    uint64_t now = pt_now();
    uint8_t can_redefine;

    if (!unloading->sought)
        unloading->counter = find_counter(memory, layout);
    unloading->sought = true;

    uint64_t count = unloading->counter
                         ? pt_memory_pointer(memory, unloading->counter)
                         : count_departures(unloading, now) + full_collections(unloading);
    uint64_t code_cycles = pt_memory_pointer(memory, layout->symbols.code_cycles);
    if (unloading->counter && unloading->can_redefine)
        count += full_collections(unloading);

    /* This read comes last, to show that the JVM was still there for the others. */
    if (!pt_memory_read(memory, layout->statics.can_redefine, &can_redefine, 1))
        return;
    unloading->can_redefine = can_redefine;
    if (unloading->counter && !can_redefine)
        extend(&unloading->of_methods, count, now);
    if (layout->symbols.code_cycles)
        extend(&unloading->of_code, count + code_cycles, now);
    if (count == unloading->count)
        return;
    if (unloading->counter && unloading->of_methods.latest > 2 && now < unloading->noticed + LATELY)
        unloading->busy_until = now + LATELY;
    unloading->count = count;
    unloading->noticed = pt_now();
}

uint64_t pt_jvm_unloading_last(struct pt_jvm_unloading *unloading)
{
    pthread_mutex_lock(&unloading->lock);
    look(unloading);
    pthread_mutex_unlock(&unloading->lock);
    return unloading->noticed;
}

bool pt_jvm_unloading_was_quiet(struct pt_jvm_unloading *unloading, uint64_t seen)
{
    uint64_t last = pt_jvm_unloading_last(unloading);

    return !last || last + QUIET < seen;
}

static struct pt_jvm_epoch find_epoch(const struct pt_jvm_epochs *epochs, uint64_t time)
{
    for (uint64_t id = epochs->latest; id && epochs->latest - id < PT_JVM_KEPT_EPOCHS; id--) {
        const struct pt_jvm_epoch *epoch = &epochs->kept[id % PT_JVM_KEPT_EPOCHS];

        if (time > epoch->last)
            break;
        if (time >= epoch->first)
            return *epoch;
    }
    return (struct pt_jvm_epoch){0};
}

struct pt_jvm_epoch pt_jvm_epoch_at(struct pt_jvm_unloading *unloading,
                                    struct pt_jvm_epochs *epochs, uint64_t time,
                                    struct pt_jvm_epoch *found)
{
    if (time >= found->first && time <= found->last)
        return *found;
    pthread_mutex_lock(&unloading->lock);

    /* Those of methods cease for good when an agent comes that can redefine them. */
    bool go_on = epochs->latest && !(epochs == &unloading->of_methods && unloading->can_redefine);
    if (go_on && time > epochs->kept[epochs->latest % PT_JVM_KEPT_EPOCHS].last)
        look(unloading);
    *found = find_epoch(epochs, time);
    pthread_mutex_unlock(&unloading->lock);
    return *found;
}
