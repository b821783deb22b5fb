#include "tui/views/branch_figures.h"

#include "src/base/text.h"

#define HOT_MISS_SHARE 0.2
#define WARM_MISS_SHARE 0.05

void pt_branch_draw_count(struct pt_pen *pen, uint64_t count)
{
    if (count)
        pt_pen_right(pen, PT_ROLE_PLAIN, pt_text_count((double)count).text);
}

void pt_branch_draw_missed(struct pt_pen *pen, const struct pt_branch_counts *counts)
{
    double share = pt_branch_miss_share(counts);
    enum pt_role role = share >= HOT_MISS_SHARE    ? PT_ROLE_HOT
                        : share >= WARM_MISS_SHARE ? PT_ROLE_WARM
                                                   : PT_ROLE_PLAIN;

    if (counts->judged)
        pt_pen_right(pen, role, pt_text_count((double)counts->mispredicted).text);
}

void pt_branch_draw_cycles(struct pt_pen *pen, const struct pt_branch_counts *counts)
{
    double mean = pt_branch_mean_cycles(counts);
    g_autofree char *text = g_strdup_printf("%.*f", mean < 100, mean);

    if (counts->timed)
        pt_pen_right(pen, PT_ROLE_PLAIN, text);
}
