#include "src/report/diff_flame.h"

#include "src/report/diff_totals.h"
#include "src/report/flame.h"
#include "src/report/head.h"

static void judge_frames(struct pt_flame *flame, bool is_exact)
{
    for (uint32_t index = 0; index < flame->frames->len; index++) {
        struct pt_flame_frame *frame = pt_flame_at(flame, index);
        const struct pt_cell *wholes = pt_flame_at(flame, 0)->cells;
        double chance =
            pt_noise_chance(pt_diff_estimate(frame->cells, frame->squares, wholes, PT_BEFORE),
                            pt_diff_estimate(frame->cells, frame->squares, wholes, PT_AFTER));

        frame->has_moved = frame->cells[PT_BEFORE].sum != frame->cells[PT_AFTER].sum &&
                           (is_exact || chance * flame->frames->len < PT_FALSE_ALARM_RATE);
    }
}

static void add_sides(struct pt_flame *flame, const struct pt_diff_side *const sides[PT_SIDES],
                      const uint32_t metrics[PT_SIDES], uint32_t *const places[PT_SIDES],
                      char *const *labels)
{
    struct pt_flame_source sources[PT_SIDES];

    for (int side = PT_AFTER; side >= PT_BEFORE; side--) {
        double *squares;
        struct pt_tree *tree = pt_diff_side_tree(sides[side], metrics[side], &squares);
        struct pt_cell *totals = pt_flame_totals(tree, metrics[side], NULL);

        for (uint32_t node = tree->count - 1; node > 0; node--)
            squares[tree->nodes[node].parent] += squares[node];
        sources[side] = (struct pt_flame_source){sides[side]->profile,
                                                 tree,
                                                 totals,
                                                 squares,
                                                 places[side],
                                                 labels,
                                                 .least = pt_flame_least(tree, totals)};
        pt_flame_place(flame, &sources[side]);
    }
    for (int side = 0; side < PT_SIDES; side++) {
        pt_flame_weigh(flame, &sources[side], side);
        pt_tree_destroy((struct pt_tree *)sources[side].tree);
        g_free((void *)sources[side].totals);
        g_free((void *)sources[side].squares);
    }
}

/* The caller frees it. */
static char *title_of(const struct pt_diff_side *const sides[PT_SIDES])
{
    g_autofree char *title =
        g_strdup_printf("From %s to %s", sides[PT_BEFORE]->label, sides[PT_AFTER]->label);

    return pt_text_printable(title);
}

void pt_diff_flame_write(const struct pt_diff_side *const sides[PT_SIDES],
                         const uint32_t metrics[PT_SIDES], FILE *out)
{
    const struct pt_diff_side *before = sides[PT_BEFORE], *after = sides[PT_AFTER];
    const struct pt_metric *metric = pt_profile_metric(before->profile, metrics[PT_BEFORE]);
    uint32_t *places[PT_SIDES];
    g_autoptr(GArray) matches = pt_matches_pair(sides, places);
    g_autofree char **labels = g_new(char *, matches->len);
    g_autoptr(pt_flame) flame = pt_flame_create();

    for (guint at = 0; at < matches->len; at++)
        labels[at] = g_array_index(matches, struct pt_match, at).label;
    flame->compares = true;
    flame->unit = metric->unit;
    add_sides(flame, sides, metrics, places, labels);
    g_free(places[PT_BEFORE]);
    g_free(places[PT_AFTER]);
    judge_frames(flame, pt_metric_is_exact(metric) && pt_metric_is_exact(pt_profile_metric(
                                                          after->profile, metrics[PT_AFTER])));

    g_autofree char *title = title_of(sides);
    g_autofree char *summary = pt_diff_totals_text(sides, metrics, pt_flame_at(flame, 0)->cells);
    g_autofree char *first = pt_head_text(before->profile, &before->filter);
    g_autofree char *second = pt_head_text(after->profile, &after->filter);
    g_autofree char *details = g_strconcat(first, "\n", second, NULL);

    pt_flame_write_svg(flame, title, summary, details, out);
}

void pt_diff_page_write(const struct pt_diff_side *const sides[PT_SIDES],
                        const uint32_t metrics[PT_SIDES], const char *report, FILE *out)
{
    g_autofree char *title = title_of(sides);

    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width\">\n"
          "<meta name=\"color-scheme\" content=\"light dark\">\n<title>",
          out);
    pt_markup_write(title, out);
    fputs("</title>\n<style>html { overflow-y: scroll } body { margin: 0 }\n"
          "main { min-width: 760px } pre { margin: 10px; overflow-x: auto }</style>\n<main>\n",
          out);
    pt_diff_flame_write(sides, metrics, out);
    fputs("</main>\n<pre>", out);
    pt_markup_write(report, out);
    fputs("</pre>\n</html>\n", out);
}
