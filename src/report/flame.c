#include "src/report/flame.h"

#include "src/report/head.h"
#include "src/report/listing.h"

#define FINEST_PARTS 10000 /* of the whole */
#define MOST_FRAMES 10000

struct pt_flame *pt_flame_create(void)
{
    struct pt_flame *flame = g_new0(struct pt_flame, 1);
    struct pt_flame_frame root = {.name = "[all]", .module = ""};

    flame->frames = g_array_new(false, false, sizeof(root));
    g_array_append_val(flame->frames, root);
    return flame;
}

void pt_flame_destroy(struct pt_flame *flame)
{
    g_array_unref(flame->frames);
    pt_int_map_clear(&flame->children);
    g_free(flame);
}

struct pt_cell *pt_flame_totals(const struct pt_tree *tree, uint32_t metric, const bool *chosen)
{
    struct pt_cell *totals = g_new0(struct pt_cell, tree->count);
    g_autofree bool *counts = chosen ? pt_nodes_choose(tree, chosen) : NULL;

    /* A chosen node counts whole. That includes what was read over an interval which ended in
     * another callee than it began in, and is in no node's self. */
    for (uint32_t node = tree->count; tree->width && node--;) {
        if (node && (!counts || counts[node]))
            totals[node] = pt_tree_total(tree, node)[metric];
        if (node)
            pt_cells_add(&totals[tree->nodes[node].parent], &totals[node], 1);
    }
    if (tree->width && (!counts || counts[0]))
        pt_cells_add(totals, &pt_tree_self(tree, 0)[metric], 1);
    return totals;
}

uint64_t pt_flame_least(const struct pt_tree *tree, const struct pt_cell *totals)
{
    /* However deep the stacks are, a frame of a hundredth is drawn. */
    for (uint64_t least = MAX(totals->sum / FINEST_PARTS, 1);; least *= 2) {
        uint32_t count = 0;

        for (uint32_t node = 0; node < tree->count; node++)
            count += totals[node].sum >= least;
        if (count <= MOST_FRAMES || least > totals->sum / 200)
            return least;
    }
}

static uint32_t key_of(const struct pt_flame_source *source, uint32_t node)
{
    uint32_t function = source->tree->nodes[node].function;

    return source->keys ? source->keys[function] : function;
}

/* Node 0 also stands for the samples without a stack, which get no frame of their own. */
void pt_flame_place(struct pt_flame *flame, const struct pt_flame_source *source)
{
    g_autofree uint32_t *frames = g_new0(uint32_t, source->tree->count);

    frames[0] = source->base;
    for (uint32_t node = 1; node < source->tree->count; node++) {
        if (source->totals[node].sum < source->least)
            continue;

        uint32_t function = source->tree->nodes[node].function, key = key_of(source, node);
        struct pt_flame_frame frame = {source->labels[key],
                                       pt_module_name(source->profile, function),
                                       pt_code_kind_of(source->profile, function),
                                       .parent = frames[source->tree->nodes[node].parent]};

        frames[node] =
            pt_int_map_intern(&flame->children, pt_int_pair(frame.parent, key), flame->frames->len);
        if (frames[node] == flame->frames->len)
            g_array_append_val(flame->frames, frame);
    }
}

void pt_flame_weigh(struct pt_flame *flame, const struct pt_flame_source *source, int side)
{
    g_autofree uint32_t *frames = g_new(uint32_t, source->tree->count);

    frames[0] = source->base;
    for (uint32_t node = 0; node < source->tree->count; node++) {
        if (node) {
            uint64_t key =
                pt_int_pair(frames[source->tree->nodes[node].parent], key_of(source, node));

            frames[node] = pt_int_map_get(&flame->children, key) ?: PT_NONE;
        }
        if (frames[node] == PT_NONE) {
            flame->omits |= source->totals[node].sum > 0;
            continue;
        }

        struct pt_flame_frame *frame = pt_flame_at(flame, frames[node]);
        pt_cells_add(&frame->cells[side], &source->totals[node], 1);
        frame->squares[side] += source->squares ? source->squares[node] : 0;
    }
}

struct flame_parts {
    struct pt_flame *flame;
    GPtrArray *thread_labels;
    uint64_t least; /* 0 where there is only one part */
};

static void add_part(const struct pt_report *report, const struct pt_filter *filter,
                     const struct pt_row *thread, void *user)
{
    struct flame_parts *parts = user;
    g_autoptr(pt_tree) tree = pt_tree_create(report->profile, filter);
    g_autofree struct pt_cell *totals =
        pt_flame_totals(tree, report->options->metric, report->chosen);
    struct pt_flame_source source = {report->profile, tree, totals, .labels = report->labels,
                                     .least = parts->least ?: pt_flame_least(tree, totals)};

    if (thread) {
        char *label = pt_part_label(report, thread);
        struct pt_flame_frame frame = {label, .module = ""};

        g_ptr_array_add(parts->thread_labels, label);
        pt_cells_add(&pt_flame_at(parts->flame, 0)->cells[PT_AFTER], totals, 1);
        source.base = parts->flame->frames->len;
        g_array_append_val(parts->flame->frames, frame);
    }
    pt_flame_place(parts->flame, &source);
    pt_flame_weigh(parts->flame, &source, PT_AFTER);
}

static uint64_t least_of_all(const struct pt_report *report)
{
    g_autoptr(pt_tree) tree = pt_tree_create(report->profile, &report->options->filter);
    g_autofree struct pt_cell *totals =
        pt_flame_totals(tree, report->options->metric, report->chosen);

    return pt_flame_least(tree, totals);
}

/* The caller frees it. */
static char *summarize(const struct pt_report *report, const struct pt_flame *flame)
{
    const struct pt_profile *profile = report->profile;
    uint64_t whole = pt_flame_at(flame, 0)->cells[PT_AFTER].sum;
    struct pt_quality quality;

    if (!whole)
        return g_strdup("No samples.");

    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s: %s", pt_profile_metric(profile, report->options->metric)->name,
                    pt_value_text(flame->unit, (double)whole).text);
    if (report->options->function)
        g_string_append_printf(text, " in stacks through %s", report->options->function);
    pt_quality_measure(profile, &report->options->filter, &quality);
    if (pt_quality_not_sampled(profile, &quality))
        g_string_append_printf(text, ". Samples cover %.0f%% of the CPU time",
                               100 * pt_quality_seen_share(profile, &quality));
    if (quality.lost)
        g_string_append_printf(text, ". Lost records: %" G_GUINT64_FORMAT, quality.lost);
    return g_string_free(g_string_append_c(text, '.'), false);
}

struct pt_error *pt_write_svg(const struct pt_report *report)
{
    g_autoptr(pt_flame) flame = pt_flame_create();
    g_autoptr(GPtrArray) thread_labels = g_ptr_array_new_with_free_func(g_free);
    struct flame_parts parts = {flame, thread_labels,
                                pt_report_is_split(report) ? least_of_all(report) : 0};

    if (pt_profile_count(report->profile, PT_TABLE_METRICS))
        flame->unit = pt_profile_metric(report->profile, report->options->metric)->unit;
    pt_report_each_part(report, add_part, &parts);

    g_autofree char *summary = summarize(report, flame);
    g_autofree char *head = pt_head_text(report->profile, &report->options->filter);
    pt_flame_write_svg(flame, pt_profile_title(report->profile), summary, head, report->out);
    return NULL;
}
