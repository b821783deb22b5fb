#include "agents/hotspot/code_cache.h"

#include "src/base/clock.h"

#define MAX_HEAPS 8
#define MAX_HOPS 4096
#define FREE_SEGMENT 0xff
#define MAX_BYTES (128 << 20) /* then all is forgotten, and read again as it is needed */
#define RECENT_SLOTS 4096
#define MAX_CALLEES (1 << 16)

/* Code that has not been sampled for this long is taken to have stopped running. */
#define LATELY (2 * PT_SECOND)

struct heap {
    uint64_t low, high, segment_map;
    uint32_t log2_segment_size;
};

struct pt_jvm_code_cache {
    const struct pt_memory *memory;
    const struct pt_jvm_layout *layout;
    struct pt_jvm_unloading *unloading;
    struct pt_jvm_epoch epoch;
    bool *missed; /* or NULL */
    struct heap heaps[MAX_HEAPS];
    uint32_t heap_count;
    GTree *blobs;       /* by their start; they never overlap */
    GPtrArray *retired; /* of blobs, until the next tidying */
    size_t bytes;
    struct pt_int_map callees;                /* an address to 1, or to 2 if it never returns */
    struct pt_jvm_blob *recent[RECENT_SLOTS]; /* by address, ahead of the tree */
};

static int compare_addresses(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

struct pt_jvm_code_cache *pt_jvm_code_cache_create(const struct pt_memory *memory,
                                                   const struct pt_jvm_layout *layout,
                                                   struct pt_jvm_unloading *unloading)
{
    struct pt_jvm_code_cache *cache = g_new0(struct pt_jvm_code_cache, 1);

    cache->memory = memory;
    cache->layout = layout;
    cache->unloading = unloading;
    cache->blobs = g_tree_new(compare_addresses);
    cache->retired = g_ptr_array_new_with_free_func((GDestroyNotify)pt_jvm_blob_destroy);
    return cache;
}

void pt_jvm_code_cache_want_certainty(struct pt_jvm_code_cache *cache, bool *missed)
{
    cache->missed = missed;
}

/* The blob's own size stands for what its users add to it. */
static size_t weight_of(const struct pt_jvm_blob *blob)
{
    return sizeof(*blob) + blob->identity.size + blob->metadata.size + blob->scopes.size +
           blob->points.size + blob->text.size;
}

static void retire(struct pt_jvm_code_cache *cache, struct pt_jvm_blob *blob)
{
    g_tree_remove(cache->blobs, (void *)blob->start);
    g_ptr_array_add(cache->retired, blob);
    cache->bytes -= weight_of(blob);
}

static void retire_all(struct pt_jvm_code_cache *cache)
{
    for (GTreeNode *node; (node = g_tree_node_first(cache->blobs));)
        retire(cache, g_tree_node_value(node));
}

void pt_jvm_code_cache_destroy(struct pt_jvm_code_cache *cache)
{
    if (!cache)
        return;
    retire_all(cache);
    pt_int_map_clear(&cache->callees);
    g_tree_unref(cache->blobs);
    g_ptr_array_unref(cache->retired);
    g_free(cache);
}

void pt_jvm_code_cache_tidy(struct pt_jvm_code_cache *cache)
{
    if (cache->bytes > MAX_BYTES)
        retire_all(cache);
    if (cache->retired->len) {
        memset(cache->recent, 0, sizeof(cache->recent));
        g_ptr_array_set_size(cache->retired, 0);
    }
}

static void read_heaps(struct pt_jvm_code_cache *cache)
{
    const struct pt_jvm_layout *layout = cache->layout;
    const struct pt_memory *memory = cache->memory;
    uint64_t array = pt_memory_pointer(memory, layout->statics.heaps);
    uint64_t count = pt_memory_number(memory, array + layout->array.length, 4);
    uint64_t items = pt_memory_pointer(memory, array + layout->array.data);

    cache->heap_count = MIN(count, MAX_HEAPS);
    for (uint32_t i = 0; i < cache->heap_count; i++) {
        uint64_t heap = pt_memory_pointer(memory, items + i * PT_WORD);

        cache->heaps[i] = (struct heap){
            pt_memory_pointer(memory, heap + layout->heap.memory + layout->space.low),
            pt_memory_pointer(memory, heap + layout->heap.memory + layout->space.high),
            pt_memory_pointer(memory, heap + layout->heap.segment_map + layout->space.low),
            pt_memory_number(memory, heap + layout->heap.log2_segment_size, 4) % 32};
    }
}

static const struct heap *heap_of(const struct pt_jvm_code_cache *cache, uint64_t address)
{
    for (const struct heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count; heap++) {
        if (address >= heap->low && address < heap->high)
            return heap;
    }
    return NULL;
}

/* Each segment of a block has a byte that says how far to go back towards the first. */
static uint64_t find_start(struct pt_jvm_code_cache *cache, uint64_t address)
{
    if (!heap_of(cache, address))
        read_heaps(cache);

    const struct heap *heap = heap_of(cache, address);
    if (!heap)
        return 0;

    uint64_t segment = (address - heap->low) >> heap->log2_segment_size;
    for (unsigned hops = 0; hops < MAX_HOPS; hops++) {
        uint8_t back;

        if (!pt_memory_read(cache->memory, heap->segment_map + segment, &back, 1) ||
            back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return heap->low + (segment << heap->log2_segment_size) + cache->layout->block.size_of;
        segment -= back;
    }
    return 0;
}

static struct pt_jvm_blob *last_starting_by(const struct pt_jvm_code_cache *cache, uint64_t address)
{
    GTreeNode *after = g_tree_upper_bound(cache->blobs, (void *)address);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(cache->blobs);

    return node ? g_tree_node_value(node) : NULL;
}

static struct pt_jvm_epoch epoch_at(struct pt_jvm_code_cache *cache, uint64_t time)
{
    return pt_jvm_epoch_at(cache->unloading, &cache->unloading->of_code, time, &cache->epoch);
}

/* @blob has just been read, for a sample at @time. False if it is not taken. */
static bool keep(struct pt_jvm_code_cache *cache, struct pt_jvm_blob *blob, uint64_t time)
{
    struct pt_jvm_blob *old;

    uint64_t read_at = pt_now();
    blob->doubtful_until = pt_jvm_unloading_last(cache->unloading);
    blob->checked = read_at;

    struct pt_jvm_epoch epoch = epoch_at(cache, time);
    bool is_certain = epoch.id && epoch_at(cache, read_at).id == epoch.id;
    if (cache->missed && !is_certain) {
        *cache->missed = true;
        return false;
    }
    blob->epoch = is_certain ? epoch.id : 0;
    /* Workers may bring an earlier sample later. */
    if (is_certain && cache->missed)
        blob->doubtful_until = MAX(blob->doubtful_until, epoch.first);
    while ((old = last_starting_by(cache, blob->code_end - 1)) && old->code_end > blob->start) {
        if (!is_certain && old->checked + LATELY > blob->checked)
            blob->doubtful_until = blob->checked;
        blob->doubtful_until = MAX(blob->doubtful_until, is_certain ? epoch.first : time);
        old->checked = old->epoch = 0;
        retire(cache, old);
    }
    g_tree_insert(cache->blobs, (void *)blob->start, blob);
    cache->bytes += weight_of(blob);
    return true;
}

/* The JVM frees some stubs whenever it likes, and others never. */
static bool stays_for_epoch(const struct pt_jvm_blob *blob)
{
    return blob->kind != PT_JVM_STUBS;
}

static bool is_still_there(struct pt_jvm_code_cache *cache, struct pt_jvm_blob *blob, uint64_t time)
{
    if (blob->checked >= time)
        return true;

    struct pt_jvm_epoch epoch = epoch_at(cache, time);
    if (epoch.id && epoch.id == blob->epoch && stays_for_epoch(blob)) {
        blob->checked = epoch.last;
        return true;
    }

    struct pt_jvm_blob_identity now;
    uint64_t read_at = pt_now();
    if (pt_jvm_blob_identify(cache->memory, cache->layout, blob->start, &now)) {
        if (memcmp(&now, &blob->identity, sizeof(now)) != 0)
            return false;
        blob->checked = read_at;
        blob->epoch = epoch.id;
        return true;
    }

    /* Once the JVM has exited, what was read of it is the best that there is. */
    return !blob->method || pt_jvm_unloading_was_quiet(cache->unloading, blob->checked);
}

static struct pt_jvm_blob *look_up(struct pt_jvm_code_cache *cache, uint64_t address, uint64_t time)
{
    struct pt_jvm_blob *known = last_starting_by(cache, address);

    if (known && !pt_jvm_blob_has_code(known, address))
        known = NULL;
    if (known && is_still_there(cache, known, time))
        return known;

    uint64_t start = find_start(cache, address);
    struct pt_jvm_blob *blob = start ? pt_jvm_blob_read(cache->memory, cache->layout, start) : NULL;
    if (blob && pt_jvm_blob_has_code(blob, address) && keep(cache, blob, time))
        return blob;
    g_clear_pointer(&blob, pt_jvm_blob_destroy);

    /* The place is empty now, so what ran there has been flushed since the sample. */
    if (known && known->checked + LATELY > time &&
        pt_jvm_unloading_was_quiet(cache->unloading, known->checked))
        return known;
    return NULL;
}

struct pt_jvm_blob *pt_jvm_code_cache_find(struct pt_jvm_code_cache *cache, uint64_t address,
                                           uint64_t time)
{
    struct pt_jvm_blob **recent = &cache->recent[(address >> 7) % RECENT_SLOTS];

    if (!*recent || !pt_jvm_blob_has_code(*recent, address) || !(*recent)->checked ||
        !is_still_there(cache, *recent, time))
        *recent = look_up(cache, address, time);
    return *recent;
}

bool pt_jvm_code_cache_never_returns(struct pt_jvm_code_cache *cache, uint64_t address)
{
    uint32_t known = pt_int_map_get(&cache->callees, address);

    /* Such stubs are made before any method is compiled, and stay. */
    if (!known) {
        uint64_t start = find_start(cache, address);

        if (cache->callees.count == MAX_CALLEES)
            pt_int_map_clear(&cache->callees);
        known = pt_int_map_intern(
            &cache->callees, address,
            1 + (start && pt_jvm_blob_never_returns(cache->memory, cache->layout, start)));
    }
    return known == 2;
}
