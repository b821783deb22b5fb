#include "agents/hotspot/methods.h"

#include "agents/hotspot/objects.h"
#include "agents/lib/java_names.h"
#include "src/base/clock.h"

#define MAX_BYTES (64 << 20) /* then all is forgotten, and read again as it is needed */
#define MAX_LINES_SIZE (1 << 18)
#define PROBATION (10 * PT_SECOND)
#define QUIET PT_SECOND
#define MAX_DIGESTED 2048 /* of a pool's constants */
#define BUILT_IN_LOADERS "jdk/internal/loader/ClassLoaders$"
#define CONSTANT_UTF8 1

struct pt_jvm_methods {
    const struct pt_memory *memory;
    const struct pt_jvm_layout *layout;
    struct pt_jvm_unloading *unloading;
    struct pt_jvm_epoch epoch;
    GHashTable *by_address;
    size_t bytes;
    uint64_t permanent_loaders[3]; /* as far as they have been met */
    uint32_t permanent_count;
};

/* What is on the way from a Method to its names. */
struct links {
    struct pt_memory_struct method, constant, pool;
    uint64_t constant_address, pool_address, class_name, name;
};

static void destroy_method(void *data)
{
    struct pt_jvm_method *method = data;

    g_free(method->class_name);
    g_free(method->name);
    g_free(method->descriptor);
    g_free(method->source_file);
    g_free(method->body);
    pt_int_map_clear(&method->frames);
    g_free(method);
}

struct pt_jvm_methods *pt_jvm_methods_create(const struct pt_memory *memory,
                                             const struct pt_jvm_layout *layout,
                                             struct pt_jvm_unloading *unloading)
{
    struct pt_jvm_methods *methods = g_new(struct pt_jvm_methods, 1);

    *methods = (struct pt_jvm_methods){memory, layout, unloading,
                                       .by_address =
                                           g_hash_table_new_full(NULL, NULL, NULL, destroy_method)};
    return methods;
}

void pt_jvm_methods_destroy(struct pt_jvm_methods *methods)
{
    if (!methods)
        return;
    g_hash_table_unref(methods->by_address);
    g_free(methods);
}

static char *read_symbol(struct pt_jvm_methods *methods, uint64_t address)
{
    char *text = pt_jvm_read_symbol(methods->memory, methods->layout, address);

    methods->bytes += text ? strlen(text) : 0;
    return text;
}

/* The Symbol of the constant pool at @index, or 0. */
static uint64_t pool_slot(const struct pt_jvm_methods *methods, const struct links *links,
                          uint64_t index)
{
    uint64_t slots = links->pool_address + methods->layout->pool.size_of;

    return index ? pt_memory_pointer(methods->memory, slots + index * PT_WORD) : 0;
}

/* The one whose index is at @offset in the ConstMethod. */
static uint64_t pool_symbol(const struct pt_jvm_methods *methods, const struct links *links,
                            uint64_t offset)
{
    return pool_slot(methods, links, pt_memory_field(&links->constant, offset, 2));
}

static uint64_t source_file_of(const struct pt_jvm_methods *methods, const struct links *links)
{
    const struct pt_jvm_layout *layout = methods->layout;
    uint64_t holder = pt_memory_field(&links->pool, layout->pool.holder, 8);

    return pool_slot(methods, links,
                     layout->klass.source_file
                         ? pt_memory_number(methods->memory, holder + layout->klass.source_file, 2)
                         : pt_memory_field(&links->pool, layout->pool.source_file, 2));
}

static bool follow(const struct pt_jvm_methods *methods, uint64_t address, struct links *links)
{
    const struct pt_jvm_layout *layout = methods->layout;
    const struct pt_memory *memory = methods->memory;

    if (!pt_memory_read_struct(memory, address, layout->method.size_of, &links->method))
        return false;
    links->constant_address = pt_memory_field(&links->method, layout->method.constant_part, 8);
    if (!pt_memory_read_struct(memory, links->constant_address, layout->const_method.size_of,
                               &links->constant))
        return false;
    links->pool_address = pt_memory_field(&links->constant, layout->const_method.pool, 8);
    if (!pt_memory_read_struct(memory, links->pool_address, layout->pool.size_of, &links->pool))
        return false;

    uint64_t holder = pt_memory_field(&links->pool, layout->pool.holder, 8);
    links->class_name = pt_memory_pointer(memory, holder + layout->klass.name);
    links->name = pool_symbol(methods, links, layout->const_method.name);
    return links->class_name && links->name;
}

/* The line table follows the bytecodes, and other tables fill the rest of the ConstMethod. */
static bool read_body(struct pt_jvm_methods *methods, const struct links *links,
                      struct pt_jvm_method *method)
{
    const struct pt_jvm_layout *layout = methods->layout;
    uint64_t flags = pt_memory_field(&links->constant, layout->const_method.flags, 2);
    uint64_t words = pt_memory_field(&links->constant, layout->const_method.words, 4);
    uint64_t start = method->code + method->bytecodes.size;
    uint64_t end = links->constant_address + words * PT_WORD;

    if (flags & layout->const_method.has_lines && end > start)
        method->lines.size = MIN(end - start, MAX_LINES_SIZE);

    size_t size = method->bytecodes.size + method->lines.size;
    method->bytecodes.bytes = method->body = g_malloc(size + 1);
    method->lines.bytes = method->body + method->bytecodes.size;
    methods->bytes += size;
    return !size || pt_memory_read(methods->memory, method->code, method->body, size);
}

/* Generated classes differ in what they refer to: a lambda's target, or a proxy's interfaces. The
 * sum ignores the order of the constants, which for a proxy is left to chance. */
static uint32_t digest_pool(struct pt_jvm_methods *methods, const struct links *links)
{
    const struct pt_jvm_layout *layout = methods->layout;
    size_t length = MIN(pt_memory_field(&links->pool, layout->pool.length, 4), MAX_DIGESTED);
    uint64_t tag_array = pt_memory_field(&links->pool, layout->pool.tags, 8);
    uint8_t tags[MAX_DIGESTED];
    uint64_t slots[MAX_DIGESTED];
    uint32_t sum = 0;

    if (!pt_memory_read(methods->memory, tag_array + sizeof(uint32_t), tags, length) ||
        !pt_memory_read(methods->memory, links->pool_address + layout->pool.size_of, slots,
                        length * PT_WORD))
        return 0;
    for (size_t i = 0; i < length; i++) {
        g_autofree char *text = tags[i] == CONSTANT_UTF8 ? read_symbol(methods, slots[i]) : NULL;
        g_autofree char *stable = text ? pt_java_stable_text(text) : NULL;
        uint32_t hash = stable ? g_str_hash(stable) * 0x9e3779b1 : 0;

        sum += hash ^ hash >> 15;
    }
    return sum;
}

static bool is_generated(const char *class_name)
{
    g_autofree char *stable = pt_java_stable_text(class_name);

    return !g_str_equal(stable, class_name);
}

static struct pt_jvm_method *read_method(struct pt_jvm_methods *methods, const struct links *links)
{
    const struct pt_jvm_layout *layout = methods->layout;
    struct pt_jvm_method *method = g_new(struct pt_jvm_method, 1);

    *method = (struct pt_jvm_method){
        .code = links->constant_address + layout->const_method.size_of,
        .bytecodes.size = pt_memory_field(&links->constant, layout->const_method.code_size, 2),
        .lines.version = layout->version};
    method->class_name = read_symbol(methods, links->class_name);
    method->name = read_symbol(methods, links->name);
    method->descriptor =
        read_symbol(methods, pool_symbol(methods, links, layout->const_method.signature));
    method->source_file = read_symbol(methods, source_file_of(methods, links));
    if (method->class_name && is_generated(method->class_name))
        method->digest = digest_pool(methods, links);
    if (!method->class_name || !method->name || !method->descriptor ||
        method->descriptor[0] != '(' || !read_body(methods, links, method)) {
        destroy_method(method);
        return NULL;
    }
    methods->bytes += sizeof(*method);
    return method;
}

/* A Symbol's address is soon used again, but its first word has a random hash of 16 bits. The
 * count of references beside that changes. */
static uint64_t symbol_identity(const struct pt_jvm_methods *methods, uint64_t symbol)
{
    uint64_t references = methods->layout->version == 11 ? 0xffff0000 : 0xffff;

    return symbol ^ (pt_memory_pointer(methods->memory, symbol) & ~references);
}

/* Tells a method from an overload, and from another version of itself. */
static uint64_t shape_of(const struct pt_jvm_methods *methods, const struct links *links)
{
    const struct pt_jvm_layout *layout = methods->layout;

    return pt_memory_field(&links->constant, layout->const_method.words, 4) << 32 |
           pt_memory_field(&links->constant, layout->const_method.code_size, 2) << 16 |
           pt_memory_field(&links->constant, layout->const_method.signature, 2);
}

/* The two oldest loaders are the JVM's own, and the third is unless the JDK lacks a platform one.
 */
static bool is_built_in(const struct pt_jvm_methods *methods, uint64_t loader)
{
    const struct pt_jvm_layout *layout = methods->layout;
    const struct pt_memory *memory = methods->memory;
    uint64_t object = pt_memory_pointer(memory, layout->statics.object_class);
    uint64_t boot = pt_memory_pointer(memory, object + layout->klass.loader);
    uint64_t older = pt_memory_pointer(memory, loader + layout->loader.older);
    struct pt_jvm_objects objects;

    if (!boot || loader == boot || older == boot)
        return boot;

    /* A hidden class has a record of its own for the same loader, but none is this old. */
    if (layout->lacking_for_locks ||
        pt_memory_pointer(memory, older + layout->loader.older) != boot)
        return false;
    pt_jvm_objects_init(&objects, memory, layout);
    object = pt_jvm_resolve(&objects, pt_memory_pointer(memory, loader + layout->loader.object));

    g_autofree char *class = pt_jvm_class_name(&objects, pt_jvm_class_of(&objects, object));
    return class && g_str_has_prefix(class, BUILT_IN_LOADERS);
}

/* The classes of the boot, platform and application loaders are never unloaded. */
static bool is_permanent(struct pt_jvm_methods *methods, const struct links *links)
{
    const struct pt_jvm_layout *layout = methods->layout;
    uint64_t holder = pt_memory_field(&links->pool, layout->pool.holder, 8);
    uint64_t loader = pt_memory_pointer(methods->memory, holder + layout->klass.loader);

    for (uint32_t i = 0; i < methods->permanent_count; i++) {
        if (methods->permanent_loaders[i] == loader)
            return true;
    }
    if (methods->permanent_count == G_N_ELEMENTS(methods->permanent_loaders) ||
        !is_built_in(methods, loader))
        return false;
    methods->permanent_loaders[methods->permanent_count++] = loader;
    return true;
}

/* Once the JVM has exited, what was read of it is the best that there is. */
static bool outlasts_jvm(const struct pt_jvm_methods *methods, const struct pt_jvm_method *method)
{
    return !pt_memory_pointer(methods->memory, methods->layout->statics.heaps) &&
           pt_jvm_unloading_was_quiet(methods->unloading, method->checked);
}

/* A stale word on a stack may have led to a method that was already dead. So while classes come and
 * go, it is read again for as long as that can tell anything. */
static bool is_surely_unchanged(const struct pt_jvm_methods *methods,
                                const struct pt_jvm_method *method, struct pt_jvm_epoch epoch)
{
    uint64_t unloaded = methods->unloading->noticed;

    return epoch.id && epoch.id == method->epoch &&
           (!method->trusted_from || unloaded > epoch.last || unloaded + QUIET < method->followed);
}

struct pt_jvm_method *pt_jvm_methods_get(struct pt_jvm_methods *methods, uint64_t address,
                                         uint64_t time)
{
    struct pt_jvm_method *method = g_hash_table_lookup(methods->by_address, (void *)address);
    struct links links;

    if (method && method->checked >= time)
        return method;

    struct pt_jvm_unloading *unloading = methods->unloading;
    struct pt_jvm_epoch epoch =
        pt_jvm_epoch_at(unloading, &unloading->of_methods, time, &methods->epoch);
    if (method && is_surely_unchanged(methods, method, epoch)) {
        method->checked = epoch.last;
        return method;
    }
    if (address % PT_WORD || !follow(methods, address, &links))
        return method && outlasts_jvm(methods, method) ? method : NULL;

    uint64_t identity[] = {links.constant_address, links.pool_address,
                           symbol_identity(methods, links.class_name),
                           symbol_identity(methods, links.name), shape_of(methods, &links)};
    if (!method || memcmp(method->identity, identity, sizeof(identity)) != 0) {
        bool is_surprise = method && (!epoch.id || epoch.id == method->epoch);

        if (methods->bytes > MAX_BYTES) {
            g_hash_table_remove_all(methods->by_address);
            methods->bytes = 0;
        }
        method = read_method(methods, &links);
        if (!method)
            return NULL;
        memcpy(method->identity, identity, sizeof(identity));
        method->trusted_from = is_permanent(methods, &links) ? 0 : pt_now() + PROBATION;
        method->doubtful_until = pt_jvm_unloading_last(unloading);
        if (is_surprise)
            method->doubtful_until = pt_now();
        g_hash_table_insert(methods->by_address, (void *)address, method);
    } else if (time < method->trusted_from) {
        /* Where classes take turns at an address, the same one may be back between two looks. */
        uint64_t unloaded = pt_jvm_unloading_last(unloading);

        method->doubtful_until = MAX(method->doubtful_until, unloaded);
    }
    method->epoch = time >= method->doubtful_until ? epoch.id : 0;
    method->checked = method->followed = pt_now();
    return method;
}
