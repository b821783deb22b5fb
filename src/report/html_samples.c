/* The samples, summed just so far that the page can still choose threads and a range of time. */
#include <xxhash.h>

#include "src/base/int_map.h"
#include "src/profile/wait_rows.h"
#include "src/report/html.h"
#include "src/report/names.h"

#define MOST_STEPS 250
#define FEWEST_STEPS 32 /* that are still made longer */
#define MOST_SUMS 500000

struct sum_key {
    uint32_t node;
    uint32_t thread;
    uint32_t lock; /* a datum */
    uint16_t step;
    uint8_t metric;
    bool total_only;
};

struct sample_sum {
    struct sum_key key;
    struct pt_cell cell;
};

struct summing {
    const struct pt_profile *profile;
    const struct pt_html_stacks *stacks;
    uint32_t path_metric;
    uint64_t origin;
    uint64_t step_length;
    uint32_t steps;
    GArray *sums;
    struct pt_int_map indices; /* a key's hash to its index plus one */
};

/* A round one, so that --from and --to can name the same range. */
static uint64_t choose_step_length(uint64_t duration)
{
    for (uint64_t unit = PT_MILLISECOND;; unit *= 10) {
        for (uint64_t factor = 1; factor <= 5; factor = factor * 5 / 2)
            if (duration / (factor * unit) < MOST_STEPS)
                return factor * unit;
    }
}

static void add_to_sum(struct summing *summing, struct sum_key key, struct pt_cell cell)
{
    uint32_t index = pt_int_map_intern(&summing->indices, XXH3_64bits(&key, sizeof(key)),
                                       summing->sums->len + 1) -
                     1;

    if (index == summing->sums->len)
        g_array_append_vals(summing->sums, &(struct sample_sum){.key = key}, 1);
    pt_cells_add(&g_array_index(summing->sums, struct sample_sum, index).cell, &cell, 1);
}

static void double_step_length(struct summing *summing)
{
    g_autoptr(GArray) old = summing->sums;

    summing->sums = g_array_new(false, false, sizeof(struct sample_sum));
    summing->step_length *= 2;
    summing->steps = (summing->steps + 1) / 2;
    pt_int_map_clear(&summing->indices);
    for (guint at = 0; at < old->len; at++) {
        struct sample_sum sum = g_array_index(old, struct sample_sum, at);

        sum.key.step /= 2;
        add_to_sum(summing, sum.key, sum.cell);
    }
}

static uint16_t step_at(const struct summing *summing, uint64_t time)
{
    return MIN((time - MIN(time, summing->origin)) / summing->step_length, summing->steps - 1);
}

/* Each step gets its part of a row that has a length, as a range does in any query. */
static void add_spread(struct summing *summing, struct sum_key key, const struct pt_sample *sample)
{
    uint64_t begin = sample->time - sample->length, given = 0;
    uint16_t last = step_at(summing, sample->time - 1);

    for (key.step = step_at(summing, begin); key.step < last; key.step++) {
        uint64_t end = summing->origin + (key.step + 1) * summing->step_length;
        uint64_t before = (unsigned __int128)sample->value * (end - begin) / sample->length;

        add_to_sum(summing, key, (struct pt_cell){.sum = before - given});
        given = before;
    }
    add_to_sum(summing, key, (struct pt_cell){sample->value - given, sample->count});
}

static void add_sample(struct summing *summing, const struct pt_sample *sample)
{
    const struct pt_profile *profile = summing->profile;
    const struct pt_metric *metric = pt_profile_metric(profile, sample->metric);
    uint32_t width = pt_profile_count(profile, PT_TABLE_METRICS);
    struct pt_cell cells[PT_MAX_METRICS];
    struct sum_key key = {.thread = sample->thread,
                          .lock = metric->kind == PT_METRIC_AGENT ? sample->datum : PT_DATUM_NONE,
                          .step = step_at(summing, sample->time),
                          .metric = sample->metric};

    key.node = pt_html_stacks_place(summing->stacks, sample, &key.total_only);
    if ((metric->spread || sample->metric == summing->path_metric) && sample->length &&
        sample->length <= sample->time)
        add_spread(summing, key, sample);
    else
        add_to_sum(summing, key, (struct pt_cell){sample->value, sample->count});

    /* A derived metric counts the samples that make it blank. */
    memset(cells, 0, width * sizeof(*cells));
    pt_cells_add_sample(cells, profile, sample);
    for (key.metric = 0; key.metric < width; key.metric++)
        if (cells[key.metric].samples && pt_is_derived(profile, key.metric))
            add_to_sum(summing, key, cells[key.metric]);
}

static void add_samples(void *user, const struct pt_sample *samples, size_t count)
{
    struct summing *summing = user;

    for (size_t at = 0; at < count; at++)
        add_sample(summing, &samples[at]);
    while (summing->sums->len > MOST_SUMS && summing->steps >= FEWEST_STEPS)
        double_step_length(summing);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct sample_sum *a = left, *b = right;

    return (a->key.node > b->key.node) - (a->key.node < b->key.node);
}

static json_t *pack_sums(GArray *sums)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    uint32_t node = 0;

    g_array_sort(sums, compare_nodes);
    for (guint at = 0; at < sums->len; at++) {
        const struct sample_sum *sum = &g_array_index(sums, struct sample_sum, at);

        pt_html_pack(bytes, sum->key.node - node);
        pt_html_pack(bytes, sum->key.thread);
        pt_html_pack(bytes, sum->key.lock);
        pt_html_pack(bytes, sum->key.step);
        pt_html_pack(bytes, 2 * sum->key.metric + sum->key.total_only);
        pt_html_pack(bytes, sum->cell.sum);
        pt_html_pack(bytes, sum->cell.samples);
        node = sum->key.node;
    }
    return pt_html_packed(bytes);
}

json_t *pt_html_samples(const struct pt_report *report, const struct pt_html_stacks *stacks)
{
    const struct pt_profile *profile = report->profile;
    const struct pt_filter *filter = &report->options->filter;
    uint64_t start = pt_profile_start(profile), from = MAX(filter->from, start);
    uint64_t to = MAX(MIN(filter->to, pt_profile_end(profile)), from);
    uint64_t length = choose_step_length(to - from), origin = from - (from - start) % length;
    struct summing summing = {.profile = profile,
                              .stacks = stacks,
                              .path_metric = pt_wait_metrics_find(profile).path,
                              .origin = origin,
                              .step_length = length,
                              .steps = to > origin ? (to - origin - 1) / length + 1 : 1,
                              .sums = g_array_new(false, false, sizeof(struct sample_sum))};

    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, add_samples, &summing);
    pt_int_map_clear(&summing.indices);

    g_autoptr(GArray) sums = summing.sums;
    return json_pack("{sI so s{sf sf sf sf si}}", "count", (json_int_t)sums->len, "packed",
                     pack_sums(sums), "time", "origin", (double)(origin - start), "from",
                     (double)(from - start), "to", (double)(to - start), "stepLength",
                     (double)summing.step_length, "steps", (int)summing.steps);
}
