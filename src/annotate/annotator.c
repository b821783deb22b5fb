/* The half of annotation that reads binaries, and not the profile. */
#include "src/annotate/builder.h"
#include "src/os/safe_open.h"

#include "src/annotate/disassembly.h"
#include "src/annotate/kept_code.h"
#include "src/process/module_symbols.h"

#define MAX_CODE_SIZE ((uint64_t)1024 * 1024) /* that one annotation decodes */

struct pt_annotator {
    char *const *source_paths;
    struct pt_module_set *modules;
    struct pt_resolver *resolver;
    GHashTable *listings; /* those of the latest annotation, by module and start */
};

/* One annotation on its way to completion. */
struct merge {
    struct pt_annotator *annotator;
    struct pt_builder *builder;
    struct pt_module *module; /* NULL for generated code */
    GHashTable *listings;     /* those used so far */
    GArray *sampled;          /* of struct pt_site */
    bool *placed;             /* for each of those, whether an instruction has taken it */
    bool with_lines;
    uint64_t code_size;
};

static GHashTable *create_listings(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

struct pt_annotator *pt_annotator_create(void)
{
    struct pt_annotator *annotator = g_new0(struct pt_annotator, 1);

    annotator->modules = pt_module_set_create(false);
    annotator->resolver = pt_resolver_create(PT_DETAIL_SOURCE);
    annotator->listings = create_listings();
    return annotator;
}

void pt_annotator_map_sources(struct pt_annotator *annotator, char *const *paths)
{
    annotator->source_paths = paths;
}

void pt_annotator_destroy(struct pt_annotator *annotator)
{
    if (!annotator)
        return;
    g_hash_table_unref(annotator->listings);
    pt_resolver_destroy(annotator->resolver);
    pt_module_set_destroy(annotator->modules);
    g_free(annotator);
}

/* NULL if this annotation has had @range already, or has had too much. */
static GArray *take_listing(struct merge *merge, struct pt_address_range range)
{
    g_autofree char *key = g_strdup_printf("%u:%" G_GUINT64_FORMAT, merge->module->id, range.start);
    GArray *listing = g_hash_table_lookup(merge->annotator->listings, key);
    uint64_t size = range.end - range.start;

    if (g_hash_table_contains(merge->listings, key) || size > MAX_CODE_SIZE - merge->code_size)
        return NULL;
    merge->code_size += size;
    listing = listing ? g_array_ref(listing)
                      : pt_disassemble(merge->annotator->resolver, merge->module, range);
    g_hash_table_insert(merge->listings, g_steal_pointer(&key), listing);
    return listing;
}

static bool is_own_frame(const struct pt_builder *builder, const struct pt_source_frame *frame)
{
    return !strcmp(frame->name, builder->annotation.name) &&
           (!*frame->signature || !*builder->signature ||
            !strcmp(frame->signature, builder->signature));
}

/* Fills in where @instruction stands in the function. False if it is no part of it. */
static bool locate(const struct merge *merge, const struct pt_instruction *instruction,
                   bool physical, struct pt_site *site)
{
    struct pt_builder *builder = merge->builder;
    const struct pt_source_frame *frames = instruction->frames;
    uint32_t own = instruction->frame_count - 1;

    while (own && !is_own_frame(builder, &frames[own]))
        own--;
    if (!own && !physical)
        return false;
    if (merge->with_lines) {
        site->file = pt_builder_text(builder, frames[own].file);
        site->line = frames[own].line;
    }
    if (own + 1 < instruction->frame_count)
        site->row.inlined = pt_builder_text(builder, frames[own + 1].name);
    return true;
}

/* Gives @site the samples within it, from *next on: a caller's address lies inside its call. */
static bool absorb_samples(struct merge *merge, guint *next, uint32_t size, struct pt_site *site)
{
    bool any = false;

    for (; *next < merge->sampled->len; ++*next) {
        const struct pt_site *sampled = &g_array_index(merge->sampled, struct pt_site, *next);

        if (sampled->row.address >= site->row.address + size)
            break;
        if (sampled->row.address < site->row.address || merge->placed[*next])
            continue;
        merge->placed[*next] = any = true;
        site->row.self = pt_builder_sum(merge->builder, site->row.self, sampled->row.self);
        site->row.total = pt_builder_sum(merge->builder, site->row.total, sampled->row.total);
        site->row.inlined = sampled->row.inlined;
        site->file = sampled->file;
        site->line = sampled->line;
    }
    return any;
}

static void add_listing(struct merge *merge, const GArray *listing, bool physical)
{
    struct pt_builder *builder = merge->builder;
    bool follows = false;
    guint next = 0;

    for (guint index = 0; index < listing->len; index++) {
        const struct pt_instruction *instruction =
            &g_array_index(listing, struct pt_instruction, index);
        struct pt_site site = {
            .row = {.address = instruction->address,
                    .after_gap = !follows,
                    .self = builder->no_cells,
                    .total = builder->no_cells},
            .target = instruction->target,
        };

        follows = locate(merge, instruction, physical, &site);
        follows |= absorb_samples(merge, &next, instruction->size, &site);
        if (follows) {
            site.row.text = pt_builder_text(builder, instruction->text);
            g_array_append_val(builder->sites, site);
        }
    }
}

/* An inlined function has code wherever it was inlined. Only the hosts with samples are known. */
static void add_code_around(struct merge *merge, const struct pt_site *sampled)
{
    g_autoptr(GArray) ranges = pt_module_function_ranges(merge->module, sampled->row.address);

    for (guint index = 0; index < ranges->len; index++) {
        GArray *listing =
            take_listing(merge, g_array_index(ranges, struct pt_address_range, index));

        if (listing)
            add_listing(merge, listing, sampled->physical);
    }
}

static void add_kept_code_around(struct merge *merge, const struct pt_site *sampled)
{
    const struct pt_kept_code *code = pt_builder_code_at(merge->builder, sampled->row.address);
    g_autofree char *key = g_strdup_printf("kept %p", (const void *)code);

    if (!code || g_hash_table_contains(merge->listings, key) ||
        code->bytes->len > MAX_CODE_SIZE - merge->code_size)
        return;

    GArray *listing = pt_kept_code_disassemble(code);
    merge->code_size += code->bytes->len;
    g_hash_table_insert(merge->listings, g_steal_pointer(&key), listing);
    add_listing(merge, listing, sampled->physical);
}

static void add_code(struct merge *merge)
{
    struct pt_builder *builder = merge->builder;
    guint undecoded = 0;

    /* Copies of its own come first, so that they are listed whole. */
    for (int physical = 1; physical >= 0; physical--) {
        for (guint index = 0; index < merge->sampled->len; index++) {
            const struct pt_site *sampled = &g_array_index(merge->sampled, struct pt_site, index);

            if (!merge->placed[index] && sampled->physical == physical)
                (merge->module ? add_code_around : add_kept_code_around)(merge, sampled);
        }
    }
    for (guint index = 0; index < merge->sampled->len; index++) {
        struct pt_site *sampled = &g_array_index(merge->sampled, struct pt_site, index);

        if (!merge->placed[index]) {
            sampled->row.after_gap = true;
            g_array_append_vals(builder->sites, sampled, 1);
            undecoded++;
        }
    }
    g_array_sort(builder->sites, pt_site_compare);
    g_array_index(builder->sites, struct pt_site, 0).row.after_gap = false;
    if (undecoded)
        pt_builder_note(builder, PT_NOTE_INFO, "objdump -d may show it",
                        "no code at %u of the addresses: it is outside any known function, "
                        "cannot be decoded, or runs past 1 MiB",
                        undecoded);
}

static bool has_lines(const struct pt_builder *builder)
{
    const GArray *lines = builder->lines;

    return lines->len && g_array_index(lines, struct pt_annotated_line, lines->len - 1).number;
}

static void merge_code(struct pt_annotator *annotator, struct pt_builder *builder,
                       struct pt_module *module)
{
    g_autoptr(GArray) sampled = builder->sites;
    g_autofree bool *placed = g_new0(bool, sampled->len);
    struct merge merge = {
        .annotator = annotator,
        .builder = builder,
        .module = module,
        .listings = create_listings(),
        .sampled = sampled,
        .placed = placed,
        /* Lines that the profile never knew would all seem to have no samples. */
        .with_lines = has_lines(builder),
    };

    builder->sites = g_array_new(false, false, sizeof(struct pt_site));
    add_code(&merge);
    g_hash_table_unref(annotator->listings);
    annotator->listings = merge.listings;
}

/* NULL, with a note, unless the very binary is at hand. */
static struct pt_module *find_module(struct pt_annotator *annotator, struct pt_builder *builder)
{
    const struct pt_image *image = &builder->image;

    if (image->kind != PT_MODULE_FILE && image->kind != PT_MODULE_VDSO) {
        pt_builder_note(builder, PT_NOTE_INFO, "", "no code: %s",
                        image->kind == PT_MODULE_KERNEL ? "the kernel's is not read"
                                                        : "it was generated at run time");
        return NULL;
    }

    struct pt_module *module = pt_module_set_find(annotator->modules, image->kind, image->path,
                                                  image->build_id, &image->fingerprint);
    if (!module->unreadable)
        return module;
    pt_builder_note(builder, PT_NOTE_WARNING,
                    *image->build_id ? "put the binary that was profiled at that path"
                                     : "link with -Wl,--build-id",
                    "no code from %s: %s", image->path, module->unreadable);
    return NULL;
}

/* perf.data names no user, and root may have become another before we looked. Then the paths are
 * taken as the word of the binary's owner. */
static uid_t user_behind(const struct pt_builder *builder, const struct pt_module *module)
{
    guint64 user;

    if (builder->image.kind == PT_MODULE_FILE &&
        (!*builder->user_fact || g_str_equal(builder->user_fact, "0")))
        return module ? pt_module_owner(module) : PT_ANYBODY;
    return g_ascii_string_to_unsigned(builder->user_fact, 10, 0, PT_ANYBODY, &user, NULL)
               ? user
               : PT_ANYBODY;
}

void pt_annotator_complete(struct pt_annotator *annotator, struct pt_annotation *annotation)
{
    struct pt_builder *builder = (struct pt_builder *)annotation;

    if (builder->completed)
        return;
    builder->completed = true;

    bool kept = builder->kept && builder->kept->len;
    struct pt_module *module =
        builder->sites->len && !kept ? find_module(annotator, builder) : NULL;
    if (module || kept)
        merge_code(annotator, builder, module);
    if (builder->image.kind == PT_MODULE_FILE && builder->lines->len && !has_lines(builder))
        pt_builder_note(builder, PT_NOTE_INFO,
                        "build with -g, install its debug package, or set DEBUGINFOD_URLS",
                        "no source lines are known for %s", annotation->name);
    if (!module && has_lines(builder) && builder->image.kind == PT_MODULE_FILE)
        pt_builder_note(builder, PT_NOTE_WARNING, "",
                        "without the binary, nothing shows that the source is what was built");
    builder->user = user_behind(builder, module);
    builder->source_paths = annotator->source_paths;
    pt_builder_read_sources(builder, module ? pt_module_modified(module) : 0);
    pt_builder_publish(builder);
}
