#include "src/report/count_sheet.h"

#include <math.h>

#include "src/base/clock.h"

struct pt_count_row *pt_count_row_create(const struct pt_count_sheet *sheet)
{
    size_t width = pt_profile_count(sheet->profile, PT_TABLE_METRICS);
    struct pt_count_row *row = g_malloc0(sizeof *row + 2 * width * sizeof(double));

    row->running_shares = row->values + width;
    for (size_t i = 0; i < 2 * width; i++)
        row->values[i] = NAN;
    return row;
}

void pt_count_row_destroy(void *row)
{
    g_free(((struct pt_count_row *)row)->name);
    g_free(row);
}

uint32_t pt_count_sheet_order(const struct pt_count_sheet *sheet, uint32_t ids[PT_MAX_METRICS])
{
    uint32_t count = 0;

    for (enum pt_count_role role = 0; role < PT_ROLE_HIDDEN; role++)
        for (uint32_t id = 0; id < pt_profile_count(sheet->profile, PT_TABLE_METRICS); id++)
            if (sheet->metrics[id].role == role)
                ids[count++] = id;
    return count;
}

struct pt_count_figure pt_count_figure_of(const struct pt_count_sheet *sheet, const GPtrArray *runs,
                                          uint32_t metric)
{
    struct pt_count_figure figure = {NAN, NAN, NAN, NAN, NAN, NAN};
    double count = 0, sum = 0, squares = 0, elapsed = 0, shares = 0, share_count = 0;

    for (guint i = 0; i < runs->len; i++) {
        const struct pt_count_row *run = runs->pdata[i];

        if (!isnan(run->running_shares[metric])) {
            shares += run->running_shares[metric];
            figure.running_share = shares / ++share_count;
        }
        if (isnan(run->values[metric]))
            continue;
        sum += run->values[metric];
        elapsed += run->values[sheet->elapsed];
        figure.mean = sum / ++count;
        figure.least = fmin(figure.least, run->values[metric]);
        figure.most = fmax(figure.most, run->values[metric]);
    }
    for (guint i = 0; i < runs->len; i++) {
        double value = ((const struct pt_count_row *)runs->pdata[i])->values[metric];

        squares += isnan(value) ? 0 : pow(value - figure.mean, 2);
    }
    if (count > 1)
        figure.deviation = sqrt(squares / (count - 1));
    if (elapsed > 0 && sheet->metrics[metric].role == PT_ROLE_EVENT)
        figure.per_second = sum * PT_SECOND / elapsed;
    return figure;
}

bool pt_count_sheet_topdown(const struct pt_count_sheet *sheet, const GPtrArray *runs,
                            struct pt_topdown *topdown)
{
    double values[PT_MAX_METRICS];

    for (uint32_t id = 0; id < pt_profile_count(sheet->profile, PT_TABLE_METRICS); id++)
        values[id] = pt_count_figure_of(sheet, runs, id).mean;
    return pt_topdown_of_values(sheet->profile, values, topdown);
}
