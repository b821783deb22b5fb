#include "tests/store/profiles.h"

#include <inttypes.h>

#include "src/base/clock.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

struct pt_profile *empty_profile(void)
{
    return check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
}

static uint32_t random_stack(struct pt_profile *profile, GRand *dice, uint32_t image, uint32_t seed)
{
    uint32_t context = g_rand_int(dice) % 8 ? PT_CONTEXT_ROOT : PT_CONTEXT_TRUNCATED;

    for (int depth = g_rand_int_range(dice, 1, 5); depth > 0; depth--) {
        uint32_t slot = g_rand_int(dice) % 6;
        struct pt_function function = {image, 0, text("f%u_é%u", slot, seed), "(int)", slot % 2};
        uint32_t id = pt_profile_intern_function(profile, &function);
        struct pt_frame frames[] = {{id, slot, "a.c"}, {id, seed, ""}};
        uint32_t location = pt_profile_intern_location(profile, image, -(uint64_t)slot, 0);

        if (slot)
            pt_profile_name_location(profile, location, frames, 1 + slot % 2);
        context = pt_profile_intern_context(profile, context, location);
    }
    return context;
}

/* Each optional column is filled in some rows and empty in others. */
static void fill_optional(struct pt_profile *profile, GRand *dice, uint32_t other_context,
                          struct pt_sample *row)
{
    uint32_t roll = g_rand_int(dice);
    struct pt_field field = {roll % 2 ? "slots[].count" : "", roll % 2 ? "slots[/8].count" : "",
                             roll % 9};
    struct pt_cache_access access = {
        .line = -(uint64_t)(roll % 5 * 64),
        .shared = roll % 13 ? 0 : UINT64_MAX,
        .position = roll % 17,
        .field = roll % 19 ? 0 : pt_profile_put_field(profile, PT_NONE, &field) + 1,
        .offset = roll % 64,
        .size = 1 << roll % 4,
        .level = roll % 3,
        .write = roll % 7 < 3,
        .estimated = roll % 11 < 5,
        .modified_elsewhere = roll % 23 < 5,
        .remote = roll % 29 < 5};

    row->cpu = roll >> 20 & 3;
    row->latency = roll >> 22 & 1 ? roll : 0;
    row->access = roll >> 23 & 1 ? pt_profile_intern_access(profile, &access) + 1 : 0;
    row->other_thread = roll >> 24 & 1 ? row->thread + 1 : 0;
    row->other_context = roll >> 25 & 1 ? other_context : 0;
}

void grow_profile(struct pt_profile *profile, uint32_t seed, int samples)
{
    GRand *dice = check_defer((GDestroyNotify)g_rand_free, g_rand_new_with_seed(seed));
    struct pt_metric metric = {.name = seed % 2 ? "cycles" : "page-faults", .frequency = seed};
    struct pt_process process = {100, seed % 3 ? seed : PT_NONE, "app",
                                 .host = text("node%u", seed),
                                 .command = text("app --seed %u", seed)};
    struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process), 101,
                               text("worker%u", seed), PT_THREAD_RUNNING};
    struct pt_image jit = {PT_MODULE_ANONYMOUS, "jit", .path = "//anon"};
    uint32_t image = pt_profile_intern_image(profile, &jit);
    struct pt_sample row = {.thread = pt_profile_put_thread(profile, PT_NONE, &thread)};

    REQUIRE_OK(pt_profile_put_metric(profile, &metric, &row.metric));
    pt_profile_put_thread(profile, 0, &thread);
    pt_profile_put_fact(profile, "host", process.host);
    pt_profile_observe(profile, PT_SECOND);
    for (int index = 0; index < samples; index++) {
        row.time = PT_SECOND + g_rand_int(dice);
        row.value = (uint64_t)g_rand_int(dice) << index % 12;
        row.length = index % 3 ? 0 : g_rand_int(dice);
        row.count = 1 + index % 2;
        row.context = random_stack(profile, dice, image, seed);
        row.datum = pt_profile_intern_datum(profile, &(struct pt_datum){index % 2 ? "x" : "", ""});
        fill_optional(profile, dice, random_stack(profile, dice, image, seed), &row);
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
        if (index % 16 < 2)
            pt_profile_append(profile, index % 2 ? PT_LOG_BRANCHES : PT_LOG_WAITS, &row);
        pt_profile_append(profile, PT_LOG_READINGS,
                          &(struct pt_sample){row.time, index, 0, 1, PT_READING_RUNNING, PT_NONE,
                                              .context = row.metric});
    }
}

struct listing {
    const struct pt_profile *profile;
    GPtrArray *lines;
    enum pt_log log;
};

static void append_stack(GString *line, const struct pt_profile *profile, uint32_t context)
{
    for (uint32_t id = context; id; id = pt_profile_context(profile, id)->parent) {
        const struct pt_frame *frames = NULL;
        uint32_t location = pt_profile_context(profile, id)->location;
        uint32_t count = pt_profile_frames(profile, location, &frames);

        g_string_append_printf(line, " <%" PRId64,
                               (int64_t)pt_profile_location(profile, location)->address);
        for (const struct pt_frame *frame = frames; frame < frames + count; frame++) {
            const struct pt_function *function = pt_profile_function(profile, frame->function);

            g_string_append_printf(line, " %s%s#%" PRIu64 "@%s:%u", function->name,
                                   function->signature, function->twin, frame->file, frame->line);
        }
    }
}

static void append_sample(GString *line, const struct pt_profile *profile,
                          const struct pt_sample *row)
{
    const struct pt_thread *thread = pt_profile_thread(profile, row->thread);
    const struct pt_process *process = pt_profile_process(profile, thread->process);

    g_string_append_printf(line, " %s %s/%d/%u/%u/%s [%s]",
                           pt_profile_metric(profile, row->metric)->name, process->host,
                           (int)process->rank, process->pid, thread->tid, thread->name,
                           pt_profile_datum(profile, row->datum)->name);
    append_stack(line, profile, row->context);
    if (row->cpu || row->latency)
        g_string_append_printf(line, " cpu %u latency %u", row->cpu, row->latency);
    if (row->access) {
        const struct pt_cache_access *access = pt_profile_access(profile, row->access - 1);

        g_string_append_printf(line, " access %" PRIx64 "+%d %d %d %d %d", access->line,
                               access->offset, access->size, access->level, access->write,
                               access->estimated);
        g_string_append_printf(line, " %" PRIx64 " %" PRIu64 " %d %d", access->shared,
                               access->position, access->modified_elsewhere, access->remote);
        if (access->field) {
            const struct pt_field *field = pt_profile_field(profile, access->field - 1);

            g_string_append_printf(line, " field %s %s %" PRIu64, field->name, field->element,
                                   field->offset);
        }
    }
    if (row->other_thread) {
        process =
            pt_profile_process(profile, pt_profile_thread(profile, row->other_thread - 1)->process);
        g_string_append_printf(line, " other thread on %s", process->host);
    }
    g_string_append(line, row->other_context ? " other stack" : "");
    append_stack(line, profile, row->other_context);
}

static void list_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct listing *listing = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        GString *line = g_string_new(NULL);

        g_string_printf(line, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %u",
                        row->time - pt_profile_start(listing->profile), row->value, row->length,
                        row->count);
        if (listing->log > PT_LOG_READINGS)
            g_string_append(line, listing->log == PT_LOG_WAITS ? " wait" : " branch");
        if (row->thread == PT_NONE)
            g_string_append_printf(line, " reading %u of %s", row->metric,
                                   pt_profile_metric(listing->profile, row->context)->name);
        else
            append_sample(line, listing->profile, row);
        g_ptr_array_add(listing->lines, g_string_free(g_string_append_c(line, '\n'), false));
    }
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

const char *log_lines(const struct pt_profile *profile)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

    for (enum pt_log log = 0; log < PT_LOGS; log++)
        pt_profile_scan_since(profile, log, 0, list_rows, &(struct listing){profile, lines, log});
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    return check_defer(g_free, g_strjoinv("", (char **)lines->pdata));
}

const char *warning_of(const struct pt_profile *profile)
{
    for (uint32_t id = pt_profile_count(profile, PT_TABLE_NOTES); id-- > 0;) {
        if (pt_profile_note(profile, id)->level == PT_NOTE_WARNING)
            return pt_profile_note(profile, id)->text;
    }
    return "";
}
