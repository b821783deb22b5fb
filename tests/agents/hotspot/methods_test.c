/* Methods that take one another's place, in a made-up JVM. A real one does so only by chance. */
#include "agents/hotspot/methods.h"
#include "src/base/clock.h"
#include "tests/support/check.h"

#define START 0x10000
#define AT(member) (START + offsetof(struct jvm, member))

struct symbol {
    uint16_t length;
    char body[14];
};

struct jvm {
    uint64_t method[2];
    struct {
        uint64_t pool;
        uint16_t name, signature;
        uint32_t zero;
    } constant;
    uint64_t pool[5], klass[2];
    struct symbol symbols[4];

    uint64_t can_redefine, java_heap, newest_loader, loaders[3];
    uint32_t collections[2];
    uint64_t counters;
    uint32_t prologue[2], counter[2];
    uint64_t unloaded;
    char counter_name[128];
};

static const struct pt_jvm_layout layout = {
    .statics = {.counters = AT(counters),
                .can_redefine = AT(can_redefine),
                .loaders = AT(newest_loader),
                .java_heap = AT(java_heap)},
    .method = {.size_of = 16},
    .const_method = {16, .words = 12, .flags = 12, .code_size = 12, .name = 8, .signature = 10},
    .pool = {.size_of = 16, .source_file = 8},
    .klass = {.loader = 8},
    .symbol = {.body = offsetof(struct symbol, body)},
    .counters = {.count = 4},
    .counter = {.value = 4},
};

static struct jvm jvm;

static bool read_jvm(void *user, uint64_t address, void *bytes, size_t size)
{
    return address - START <= sizeof(jvm) - size &&
           memcpy(bytes, (char *)&jvm + (address - START), size);
}

static struct pt_jvm_methods *start_jvm(bool has_counters, bool can_redefine)
{
    static const struct pt_memory memory = {read_jvm, NULL};
    static struct pt_jvm_unloading unloading;

    jvm = (struct jvm){
        .method = {AT(constant)},
        .constant = {AT(pool), .name = 1, .signature = 2},
        .pool = {AT(klass), 0, 0, AT(symbols[1]), AT(symbols[2])},
        .klass = {AT(symbols[0])},
        .symbols = {{1, "A"}, {3, "old"}, {3, "()V"}, {3, "new"}},
        .can_redefine = can_redefine,
        .java_heap = AT(collections),
        .newest_loader = AT(loaders[1]),
        .loaders = {0, AT(loaders[0])},
        .counters = has_counters ? AT(prologue) : 0,
        .prologue = {8, 1},
        .counter = {16, 8},
        .counter_name = "java.cls.unloadedClasses",
    };
    unloading = (struct pt_jvm_unloading){.memory = &memory, .layout = &layout};

    /* Its first look is taken for an unloading, and here that lies long ago. */
    pt_jvm_unloading_last(&unloading);
    unloading.noticed = 0;
    unloading.loaders.time = 0;
    return check_defer((GDestroyNotify)pt_jvm_methods_destroy,
                       pt_jvm_methods_create(&memory, &layout, &unloading));
}

static const char *name_at(struct pt_jvm_methods *methods, uint64_t time)
{
    const struct pt_jvm_method *method = pt_jvm_methods_get(methods, AT(method), time);

    return !method || time < method->doubtful_until ? "unknown" : method->name;
}

static void replace_method(void)
{
    jvm.pool[3] = AT(symbols[3]);
}

TEST(a_method_in_the_place_of_a_redefined_one_has_its_own_name_at_once)
{
    struct pt_jvm_methods *methods = start_jvm(true, true);

    CHECK_TEXT(name_at(methods, pt_now()), "old");

    uint64_t meanwhile = pt_now();
    replace_method();
    CHECK_TEXT(name_at(methods, meanwhile), "unknown");
    CHECK_TEXT(name_at(methods, pt_now()), "new");
}

static void check_first_met_late(bool has_counters, bool can_redefine, void (*change)(void),
                                 const char *name)
{
    struct pt_jvm_methods *methods = start_jvm(has_counters, can_redefine);
    uint64_t sampled = pt_now();

    change();
    CHECK_TEXT(name_at(methods, sampled), name);
}

static void unload_class(void)
{
    jvm.unloaded++;
    replace_method();
}

static void collect_all(void)
{
    jvm.collections[1]++;
    replace_method();
}

static void drop_loader(void)
{
    jvm.loaders[1] = 0;
    replace_method();
}

static void add_loader_and_collect_young(void)
{
    jvm.loaders[2] = jvm.newest_loader;
    jvm.newest_loader = AT(loaders[2]);
    jvm.collections[0]++;
}

TEST(a_method_that_is_first_met_after_others_were_freed_is_unknown)
{
    check_first_met_late(true, false, unload_class, "unknown");
    check_first_met_late(true, true, collect_all, "unknown");
    check_first_met_late(false, false, collect_all, "unknown");
    check_first_met_late(false, false, drop_loader, "unknown");
    check_first_met_late(false, false, add_loader_and_collect_young, "old");
}
