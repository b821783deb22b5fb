#include "agents/hotspot/stub_names.h"

#define MAX_STUBS 2048

/* HotSpot's StubCodeDesc, which its tables leave out. */
struct listed_stub {
    uint64_t older, group, name, start, end;
};

void pt_jvm_stub_list_clear(struct pt_jvm_stub_list *list)
{
    g_clear_pointer(&list->stubs, g_array_unref);
}

static const struct listed_stub *find(const struct pt_jvm_stub_list *list, uint64_t pc)
{
    for (guint i = 0; list->stubs && i < list->stubs->len; i++) {
        const struct listed_stub *stub = &g_array_index(list->stubs, struct listed_stub, i);

        if (pc >= stub->start && pc < stub->end)
            return stub;
    }
    return NULL;
}

static void read_list(struct pt_jvm_stub_list *list, const struct pt_memory *memory,
                      uint64_t newest)
{
    struct listed_stub stub = {.older = newest};

    list->stubs = g_array_set_size(list->stubs ?: g_array_new(false, false, sizeof(stub)), 0);
    while (stub.older && list->stubs->len < MAX_STUBS &&
           pt_memory_read(memory, stub.older, &stub, sizeof(stub)))
        g_array_append_val(list->stubs, stub);

    /* One that is being generated has no end yet. */
    bool is_settled = !list->stubs->len || g_array_index(list->stubs, struct listed_stub, 0).end;
    list->newest = is_settled ? newest : 0;
}

uint64_t pt_jvm_stub_start(struct pt_jvm_stub_list *list, const struct pt_memory *memory,
                           const struct pt_jvm_layout *layout, uint64_t pc)
{
    const struct listed_stub *stub = find(list, pc);
    uint64_t newest = stub ? 0 : pt_memory_pointer(memory, layout->symbols.stubs);

    if (newest && newest != list->newest) {
        read_list(list, memory, newest);
        stub = find(list, pc);
    }
    return stub ? stub->start : 0;
}

/* The shortest of the names that the JVM's tables have for it, or else that of the list. */
bool pt_jvm_stub_name(const struct pt_jvm_stub_list *list, const struct pt_memory *memory,
                      const struct pt_jvm_layout *layout, uint64_t entry,
                      struct pt_memory_text *name)
{
    const struct listed_stub *stub = find(list, entry);
    const char *best = NULL;

    for (uint32_t i = 0; i < layout->routine_count; i++) {
        const struct pt_jvm_routine *routine = &layout->routines[i];

        if ((!best || strlen(routine->name) < strlen(best)) &&
            pt_memory_pointer(memory, routine->variable) == entry)
            best = routine->name;
    }
    if (best)
        return g_strlcpy(name->text, best, sizeof(name->text));
    return stub && pt_memory_read_text(memory, stub->name, name) && *name->text;
}
