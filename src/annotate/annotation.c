/* The half of annotation that reads the profile, and no file. */
#include "src/annotate/kept_code.h"
#include "src/base/int_map.h"
#include "src/profile/rows.h"

/* The place of @row's location, as the function sees it. */
static struct pt_site site_of(struct pt_builder *builder, const struct pt_profile *profile,
                              const struct pt_row *row)
{
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(profile, row->id, &frames);
    uint32_t own = pt_frames_find(frames, count, builder->annotation.function);
    struct pt_site site = {
        .row.address = pt_profile_location(profile, row->id)->address,
        .row.self = pt_builder_sum(builder, row->self, builder->no_cells),
        .row.total = pt_builder_sum(builder, row->total, builder->no_cells),
        .file = pt_builder_text(builder, frames[own].line ? frames[own].file : ""),
        .line = frames[own].line,
        .physical = frames[0].function == builder->annotation.function,
    };
    if (own + 1 < count)
        site.row.inlined =
            pt_builder_text(builder, pt_profile_function(profile, frames[own + 1].function)->name);
    return site;
}

static void gather_sites(struct pt_builder *builder, const struct pt_profile *profile,
                         const struct pt_tree *within)
{
    g_autoptr(pt_rows) rows = pt_rows_of_functions(within);

    for (uint32_t index = 0; index < rows->count; index++) {
        struct pt_site site = site_of(builder, profile, &rows->rows[index]);

        g_array_append_val(builder->sites, site);
    }
}

static void order_sites(struct pt_builder *builder)
{
    g_array_sort(builder->sites, pt_site_compare);
    for (guint index = 1; index < builder->sites->len; index++)
        g_array_index(builder->sites, struct pt_site, index).row.after_gap = true;
}

/* Not summed from the sites: a recursive stack may pass one line at two of them. */
static void gather_lines(struct pt_builder *builder, const struct pt_profile *profile,
                         const struct pt_tree *within)
{
    g_autoptr(pt_rows) rows = pt_rows_of_lines(profile, within, builder->annotation.function);
    struct pt_annotated_line unknown = {.self = builder->no_cells, .total = builder->no_cells};

    for (uint32_t index = 0; index < rows->count; index++) {
        struct pt_site site = site_of(builder, profile, &rows->rows[index]);
        struct pt_annotated_line line = {
            .file = site.file, .number = site.line, .self = site.row.self, .total = site.row.total};

        if (line.number) {
            g_array_append_val(builder->lines, line);
        } else {
            unknown.file = line.file;
            unknown.self = pt_builder_sum(builder, unknown.self, line.self);
            unknown.total = pt_builder_sum(builder, unknown.total, line.total);
        }
    }
    if (unknown.file)
        g_array_append_val(builder->lines, unknown);
    g_array_sort(builder->lines, pt_line_compare);
}

static void add_line_of(struct pt_builder *builder, const struct pt_site *site)
{
    struct pt_annotated_line line = {.file = site->file,
                                     .number = site->line,
                                     .self = builder->no_cells,
                                     .total = builder->no_cells};

    if (line.number && !g_array_binary_search(builder->lines, &line, pt_line_compare, NULL))
        g_array_sort(g_array_append_val(builder->lines, line), pt_line_compare);
}

/* A branch has a site even without samples, so that its code is found and its figures are shown. */
static void gather_branches(struct pt_builder *builder, const struct pt_profile *profile,
                            const struct pt_filter *filter)
{
    struct pt_int_map listed = {0};

    for (guint index = 0; index < builder->sites->len; index++)
        pt_int_map_intern(&listed, g_array_index(builder->sites, struct pt_site, index).row.address,
                          1);
    builder->branches = pt_branches_create(profile, filter);
    for (uint32_t index = 0; index < builder->branches->branch_count; index++) {
        const struct pt_branch_row *branch = &builder->branches->branches[index];
        const struct pt_frame *frames;
        uint32_t count = pt_profile_frames(profile, branch->from, &frames);
        uint32_t function = builder->annotation.function;

        if (frames[pt_frames_find(frames, count, function)].function != function)
            continue;
        pt_branch_counts_add(&builder->annotation.branches, &branch->counts);

        struct pt_site site = site_of(
            builder, profile, &(struct pt_row){branch->from, builder->no_cells, builder->no_cells});
        if (pt_int_map_get(&listed, site.row.address))
            continue;
        pt_int_map_intern(&listed, site.row.address, 1);
        g_array_append_val(builder->sites, site);
        add_line_of(builder, &site);
    }
    pt_int_map_clear(&listed);
}

static void gather_totals(struct pt_builder *builder, const struct pt_tree *within)
{
    struct pt_cell *self = pt_builder_cells(builder);
    struct pt_cell *total = pt_builder_cells(builder);

    for (uint32_t node = 1; node < within->count; node++) {
        if (within->nodes[node].function != PT_FUNCTION_ROOT)
            pt_cells_add(self, pt_tree_self(within, node), within->width);
        if (!within->nodes[node].parent)
            pt_cells_add(total, pt_tree_total(within, node), within->width);
    }
    builder->annotation.self = self;
    builder->annotation.total = total;
}

static void warn_of_skid(struct pt_builder *builder, const struct pt_profile *profile)
{
    g_autoptr(GString) skidding = g_string_new(NULL);
    g_autoptr(GString) following = g_string_new(NULL);

    for (uint32_t id = 0; id < builder->annotation.width; id++) {
        const struct pt_metric *metric = pt_profile_metric(profile, id);
        bool follows = id && !metric->frequency && !metric->period;
        GString *names = follows ? following : skidding;

        if (metric->kind == PT_METRIC_EVENT && builder->annotation.total[id].samples &&
            (follows || !metric->precise))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", metric->name);
    }
    if (skidding->len)
        pt_builder_note(builder, PT_NOTE_WARNING, "look just above them",
                        "samples of %s can land a few instructions late", skidding->str);
    if (following->len)
        pt_builder_note(builder, PT_NOTE_WARNING, "sample outside the group for exact rows",
                        "the rows of %s show where the group's leader was sampled", following->str);
}

struct pt_annotation *pt_annotation_create(const struct pt_profile *profile,
                                           const struct pt_filter *filter, uint32_t function)
{
    const struct pt_function *subject = pt_profile_function(profile, function);
    const struct pt_image *image = pt_profile_image(profile, subject->image);
    struct pt_builder *builder = g_new0(struct pt_builder, 1);

    builder->sites = g_array_new(false, false, sizeof(struct pt_site));
    builder->lines = g_array_new(false, false, sizeof(struct pt_annotated_line));
    builder->notes = g_array_new(false, false, sizeof(struct pt_note));
    builder->cells = g_ptr_array_new_with_free_func(g_free);
    builder->strings = g_string_chunk_new(4096);

    builder->annotation.function = function;
    builder->annotation.name = pt_builder_text(builder, subject->name);
    builder->annotation.module = pt_builder_text(builder, image->name);
    builder->annotation.width = pt_profile_count(profile, PT_TABLE_METRICS);
    builder->signature = pt_builder_text(builder, subject->signature);
    builder->image = (struct pt_image){.kind = image->kind,
                                       .path = pt_builder_text(builder, image->path),
                                       .build_id = pt_builder_text(builder, image->build_id),
                                       .fingerprint = image->fingerprint};
    builder->image_id = subject->image;
    builder->user_fact = pt_builder_text(builder, pt_profile_find_fact(profile, "user"));
    builder->no_cells = pt_builder_cells(builder);

    g_autoptr(pt_tree) within = pt_tree_create_within(profile, filter, function);
    gather_totals(builder, within);
    if (filter->hide_glue && image->kind != PT_MODULE_LOGICAL) {
        /* Instructions, and their lines, show where samples really landed. */
        struct pt_filter with_glue = *filter;

        with_glue.hide_glue = false;
        pt_tree_destroy(within);
        within = pt_tree_create_within(profile, &with_glue, function);
    }
    if (image->kind != PT_MODULE_MARKER)
        gather_lines(builder, profile, within);
    if (image->kind != PT_MODULE_MARKER && image->kind != PT_MODULE_LOGICAL) {
        gather_sites(builder, profile, within);
        if (pt_profile_has_branches(profile))
            gather_branches(builder, profile, filter);
        order_sites(builder);
        warn_of_skid(builder, profile);
    }
    if (image->kind == PT_MODULE_ANONYMOUS)
        pt_builder_gather_code(builder, profile);
    pt_builder_publish(builder);
    return &builder->annotation;
}

void pt_annotation_destroy(struct pt_annotation *annotation)
{
    struct pt_builder *builder = (struct pt_builder *)annotation;

    if (!annotation)
        return;
    g_free(annotation->instructions);
    g_array_unref(builder->sites);
    g_array_unref(builder->lines);
    g_array_unref(builder->notes);
    g_clear_pointer(&builder->kept, g_ptr_array_unref);
    pt_branches_destroy(builder->branches);
    g_ptr_array_unref(builder->cells);
    g_string_chunk_free(builder->strings);
    g_free(builder);
}
