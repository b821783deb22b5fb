/* Turns a software event's counts and samples into the hardware event's: at its rate, on its kind
 * of core, and for its share of the time. Turns are spread evenly, so that totals are exact. */
#include <math.h>
#include <unistd.h>

#include "tests/model/records.h"
#include "tests/model/schedule.h"
#include "tests/model/settings.h"

#define WHOLE_EVENT (-1) /* in place of a thread: the totals that read() gives */
#define LONGEST_RECORD ((UINT16_MAX + 1) / sizeof(uint64_t))
#define LONG_STEP 3      /* periods */
#define LONGEST_HEAD 256 /* words of a sample, up to the end of its counts */

ssize_t real_read(int fd, void *buffer, size_t size) __asm__("__real_read");
ssize_t model_read(int fd, void *buffer, size_t size) __asm__("__wrap_read");
typeof(pt_ring_read) real_ring_read __asm__("__real_pt_ring_read");
typeof(pt_ring_read) model_ring_read __asm__("__wrap_pt_ring_read");

/* A total that advances by a changing multiple of another. */
struct meter {
    uint64_t real;
    double shown;
    double in_code; /* at the previous reading */
};

/* Returns the real increment. */
static uint64_t advance(GArray *meters, guint index, uint64_t *total, double factor)
{
    g_array_set_size(meters, MAX(meters->len, index + 1));

    struct meter *meter = &g_array_index(meters, struct meter, index);
    uint64_t step = *total - MIN(meter->real, *total);
    meter->shown = fmax(0, meter->shown + ((double)*total - (double)meter->real) * factor);
    meter->real = *total;
    *total = llround(meter->shown);
    return step;
}

/* Where things lie in a reading, in words. */
struct layout {
    size_t running; /* or 0 */
    size_t first_count;
    size_t stride;
    size_t members;
    size_t size;
};

static struct layout layout_of(uint64_t format, const uint64_t *words)
{
    size_t times = __builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool is_group = format & PERF_FORMAT_GROUP;
    struct layout layout = {
        .running = format & PERF_FORMAT_TOTAL_TIME_RUNNING ? times : 0,
        .first_count = is_group ? 1 + times : 0,
        .stride = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)),
        .members = is_group ? words[0] : 1,
    };

    layout.size = is_group + times + layout.members * layout.stride;
    return layout;
}

size_t model_reading_size(uint64_t format, const uint64_t *words)
{
    return layout_of(format, words).size;
}

/* The event whose count has that @index in a reading of @event; NULL if it has been closed. */
static const struct model_event *member_read(const struct model_event *event, size_t index)
{
    if (!(event->attr.read_format & PERF_FORMAT_GROUP))
        return index ? NULL : event;
    return index < event->group->members->len ? model_member(event->group, index) : NULL;
}

static double rate_of(const struct model_event *event, double in_code)
{
    return event->rate * (1 + in_code * event->code_excess);
}

/* Of the samples of all events so far. */
static double time_in_code, time_sampled;

/* An overflow falls where its events do, but what it reads has been counted since the last one.
 * Returns how far the software event beneath @event has come since then. */
static uint64_t scale_reading(struct model_event *event, int tid, uint64_t *words, double share,
                              double in_code)
{
    struct layout layout = layout_of(event->attr.read_format, words);
    GArray *meters = g_hash_table_lookup(event->meters, GINT_TO_POINTER(tid));
    const struct model_event *member;
    uint64_t own_step = 0;

    if (!meters) {
        meters = g_array_new(false, true, sizeof(struct meter));
        g_hash_table_insert(event->meters, GINT_TO_POINTER(tid), meters);
    }
    g_array_set_size(meters, MAX(meters->len, 1));

    double *before = &g_array_index(meters, struct meter, 0).in_code;
    double meanwhile = (*before + in_code) / 2;

    *before = in_code;
    if (layout.running)
        advance(meters, 0, &words[layout.running], share);
    for (size_t i = 0; i < layout.members && (member = member_read(event, i)); i++) {
        uint64_t step = advance(meters, 1 + i, &words[layout.first_count + i * layout.stride],
                                share * rate_of(member, member == event ? in_code : meanwhile));

        own_step = member == event ? step : own_step;
    }
    return own_step;
}

static uint64_t part_on(enum model_cores cores, uint64_t total, uint64_t on_first)
{
    return cores == FIRST_CORE ? MIN(total, on_first) : total - MIN(total, on_first);
}

static void keep_to_own_cores(const struct model_event *event, uint64_t *words)
{
    struct layout layout = layout_of(event->attr.read_format, words);
    enum model_cores cores = event->group->pmu->cores;
    const struct model_event *member;

    for (size_t i = 0; i < layout.members && (member = member_read(event, i)); i++) {
        uint64_t *count = &words[layout.first_count + i * layout.stride];
        struct {
            uint64_t count, running;
        } first;

        if (member->first_core_fd < 0 || real_read(member->first_core_fd, &first, sizeof first) < 0)
            continue;
        *count = part_on(cores, *count, first.count);
        if (!i && layout.running)
            words[layout.running] = part_on(cores, words[layout.running], first.running);
    }
}

/* Only the samples tell how much of the time was spent there. */
static void add_excess_of_code(const struct model_event *event, uint64_t *words)
{
    struct layout layout = layout_of(event->attr.read_format, words);
    const struct model_event *member;

    for (size_t i = 0; time_in_code && i < layout.members && (member = member_read(event, i));
         i++) {
        uint64_t *count = &words[layout.first_count + i * layout.stride];

        *count = llround((double)*count * (1 + member->code_excess * time_in_code / time_sampled));
    }
}

ssize_t model_read(int fd, void *buffer, size_t size)
{
    struct model_event *event = model_event_at(fd);
    ssize_t length = real_read(fd, buffer, size);

    if (!event || length <= 0)
        return length;

    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&model_lock);
    if (!event->group->pmu)
        return length;
    keep_to_own_cores(event, buffer);
    scale_reading(event, WHOLE_EVENT, buffer, model_schedule_share(event->group), 0);
    add_excess_of_code(event, buffer);
    return event->group->evicted ? 0 : length;
}

/* The start of a sample, as the hardware event would have written it. */
struct head {
    uint64_t words[LONGEST_HEAD];
    size_t size;
    size_t real_size; /* of the part of the real record that it replaces */
};

static size_t word_after(uint64_t sample_type, uint64_t fields)
{
    return 1 + __builtin_popcountll(sample_type & (PERF_SAMPLE_IDENTIFIER | fields));
}

static bool is_due(struct model_event *event, double weight, double share)
{
    event->credit += weight * share;
    if (share < 1 && (share == 0 || event->credit < weight / 2))
        return false;
    event->credit -= weight;
    return true;
}

/* False if the sample falls at a time when the event has no counter. */
static bool rewrite(struct model_event *event, const uint64_t *real, struct head *head)
{
    const uint64_t before_cpu = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
    uint64_t fields = event->attr.sample_type;
    double share = model_schedule_share(event->group);
    uint64_t ip = fields & PERF_SAMPLE_IP ? real[word_after(fields, 0)] : 0;
    bool in_code = ip >= model_settings.code_start && ip < model_settings.code_end;

    if (fields & PERF_SAMPLE_CPU &&
        !model_pmu_has_cpu(event->group->pmu, (int)real[word_after(fields, before_cpu)]))
        share = 0;
    head->size = head->real_size = word_after(fields, before_cpu | PERF_SAMPLE_CPU);
    memcpy(head->words, real, head->size * sizeof *real);

    uint64_t period = event->real.sample_type & PERF_SAMPLE_PERIOD ? real[head->real_size++]
                                                                   : event->real.sample_period;
    uint64_t step = period;
    if (fields & PERF_SAMPLE_PERIOD)
        head->words[head->size++] = llround((double)period * rate_of(event, in_code));
    if (fields & PERF_SAMPLE_READ) {
        size_t size = layout_of(event->attr.read_format, real + head->real_size).size;
        int tid = event->attr.inherit ? (int)(real[word_after(fields, PERF_SAMPLE_IP)] >> 32) : 0;

        g_assert(head->size + size <= LONGEST_HEAD);
        memcpy(head->words + head->size, real + head->real_size, size * sizeof *real);
        step = scale_reading(event, tid, head->words + head->size, share, in_code);
        head->size += size;
        head->real_size += size;
    }
    time_sampled += (double)step;
    time_in_code += in_code ? (double)step : 0;
    /* While a hypervisor has the CPU, the clock goes on without samples. All that must not be left
     * to a later one, which may be in another function. */
    return (share > 0 && step > LONG_STEP * period) || is_due(event, (double)period, share);
}

static void hand_over(const struct model_listener *listener, const struct head *head,
                      const struct perf_event_header *record)
{
    size_t rest = record->size - head->real_size * sizeof(uint64_t);
    union {
        struct perf_event_header header;
        uint64_t words[LONGEST_RECORD];
    } copy;

    memcpy(copy.words, head->words, head->size * sizeof(uint64_t));
    memcpy(copy.words + head->size, (const uint64_t *)record + head->real_size, rest);
    copy.header.size = head->size * sizeof(uint64_t) + rest;
    listener->handle(listener->context, &copy.header, false);
}

/* What a thread leaves of an inherited count. */
static void hand_over_exit_count(const struct model_listener *listener,
                                 const struct perf_event_header *record)
{
    g_autofree uint64_t *words = g_memdup2(record, record->size);

    g_mutex_lock(&model_lock);
    struct model_event *event = model_event_with_id(words[record->size / sizeof *words - 1]);
    if (event && event->group->pmu)
        scale_reading(event, (int)(words[1] >> 32), words + 2, model_schedule_share(event->group),
                      0);
    g_mutex_unlock(&model_lock);
    listener->handle(listener->context, (const void *)words, false);
}

/* A sample must start with PERF_SAMPLE_IDENTIFIER to be recognized. */
static void filter(void *context, const struct perf_event_header *record, bool in_place)
{
    const struct model_listener *listener = context;
    const uint64_t *words = (const uint64_t *)record;
    struct head head = {.size = 0};

    if (record->type == PERF_RECORD_READ) {
        hand_over_exit_count(listener, record);
        return;
    }
    g_mutex_lock(&model_lock);
    struct model_event *event =
        record->type == PERF_RECORD_SAMPLE ? model_event_with_id(words[1]) : NULL;
    bool happened = !event || !event->group->pmu || rewrite(event, words, &head);
    g_mutex_unlock(&model_lock);

    if (!happened)
        return;
    if (head.size == head.real_size && !memcmp(head.words, words, head.size * sizeof *words))
        listener->handle(listener->context, record, in_place);
    else
        hand_over(listener, &head, record);
}

size_t model_ring_read(struct pt_ring *ring, pt_record_handler *handle, void *context)
{
    struct model_listener last = {handle, context};

    return real_ring_read(ring, filter, &(struct model_listener){model_add_hardware_fields, &last});
}
