/* A profile with bounds must give the very recording that one without them gives. */
#include <fcntl.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/profile/bounds.h"
#include "src/store/excerpt.h"
#include "src/store/exporter.h"
#include "src/store/framing.h"
#include "src/store/recording.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define ROUNDS 12000
#define ROUND_TIME (100 * PT_MILLISECOND)
#define ROUNDS_A_BATCH 20
#define SAMPLES_A_ROUND 4
#define DEPTH 8
#define WINDOW (30 * PT_SECOND)

static const struct pt_bounds small = {2000, 100000, 64, 900, 100, 1 << 20, .takes_all = true};

/* Each round has a process, a thread, a generated method and stacks that never come again. */
struct churn {
    struct pt_profile *profile;
    uint32_t image;
    uint32_t held; /* a context without rows, as an agent might hold it through a long wait */
};

static struct pt_profile *create_profile(void)
{
    return check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
}

static uint32_t call(struct pt_profile *profile, uint32_t caller, const char *name)
{
    return pt_profile_intern_context(profile, caller, pt_profile_intern_marker(profile, name));
}

static struct churn begin_churn(const struct pt_bounds *bounds)
{
    struct pt_profile *profile = create_profile();
    struct pt_image image = {.kind = PT_MODULE_ANONYMOUS, .name = "[jit]"};

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    pt_profile_set_bounds(profile, bounds);
    return (struct churn){profile, pt_profile_intern_image(profile, &image),
                          call(profile, call(profile, PT_CONTEXT_ROOT, "long"), "wait")};
}

static uint32_t generate(struct churn *churn, uint32_t round, uint64_t offset)
{
    g_autofree char *name = g_strdup_printf("method%u", round);
    g_autofree char *file = g_strdup_printf("file%u.js", round);
    struct pt_function function = {.image = churn->image, .name = name};
    struct pt_frame frame = {pt_profile_intern_function(churn->profile, &function), round, file};
    uint32_t location =
        pt_profile_add_location(churn->profile, churn->image, 4096 + round % 7 * 64 + offset);

    pt_profile_name_location(churn->profile, location, &frame, 1);
    return location;
}

static void run_round(struct churn *churn, uint32_t round)
{
    struct pt_profile *profile = churn->profile;
    g_autofree char *name = g_strdup_printf("job%u", round);
    uint32_t process = pt_profile_put_process(
        profile, PT_NONE, &(struct pt_process){round + 1, PT_NONE, "job", .command = name});
    uint32_t thread = pt_profile_put_thread(
        profile, PT_NONE, &(struct pt_thread){process, round + 1, name, PT_THREAD_EXITED});
    uint32_t site = generate(churn, round, 1);

    pt_profile_add_code(profile,
                        &(struct pt_code){generate(churn, round, 0), .entry = 4096 + round % 7 * 64,
                                          .bytes = "9090c3"});
    for (uint32_t i = 0; i < SAMPLES_A_ROUND; i++) {
        struct pt_sample row = {PT_SECOND + round * ROUND_TIME + i * PT_MILLISECOND, round,
                                .count = 1, .thread = thread};

        for (uint32_t depth = 0, path = round * SAMPLES_A_ROUND + i; depth < DEPTH;
             depth++, path /= 4)
            row.context =
                call(profile, row.context, (const char *[]){"a", "b", "c", "d"}[path % 4]);
        row.context = round + 1 == ROUNDS ? churn->held
                                          : pt_profile_intern_context(profile, row.context, site);
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    }
    pt_profile_release_location(profile, site);
    pt_profile_release_thread(profile, thread);
    pt_profile_release_process(profile, process);
}

static void run_churn(struct churn *churn)
{
    for (uint32_t round = 0; round < ROUNDS; round++) {
        run_round(churn, round);
        if (round % ROUNDS_A_BATCH)
            continue;

        g_autofree struct pt_renumbering *renumbering = pt_profile_compact(churn->profile);
        if (renumbering)
            churn->held = pt_profile_restore_context(churn->profile, renumbering, churn->held);
        pt_profile_free_unused_texts(churn->profile);
    }
}

struct listing {
    const struct pt_profile *profile;
    GString *text;
};

static void list_rows(void *user, const struct pt_sample *rows, size_t count)
{
    const struct listing *listing = user;
    const struct pt_profile *profile = listing->profile;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        const struct pt_thread *thread = pt_profile_thread(profile, row->thread);

        g_string_append_printf(listing->text, "%" G_GUINT64_FORMAT " %u %s %s:", row->value,
                               thread->tid, thread->name,
                               pt_profile_process(profile, thread->process)->command);
        for (uint32_t id = row->context; id; id = pt_profile_context(profile, id)->parent) {
            const struct pt_location *location =
                pt_profile_location(profile, pt_profile_context(profile, id)->location);

            g_string_append_printf(listing->text, " %s@%s:%u/%x",
                                   pt_profile_function(profile, location->frames->function)->name,
                                   location->frames->file, location->frames->line,
                                   (unsigned)location->address);
        }
        g_string_append_c(listing->text, '\n');
    }
}

static char *list_samples(const struct pt_profile *profile, uint64_t from)
{
    struct listing listing = {profile, g_string_new(NULL)};

    pt_profile_scan(profile, PT_LOG_SAMPLES, from, PT_TIME_END, list_rows, &listing);
    return check_defer(g_free, g_string_free(listing.text, false));
}

static struct pt_profile *check_equal_to_unbounded(const char *path, uint64_t from)
{
    struct churn unbounded = begin_churn(NULL);
    struct pt_profile *loaded = create_profile();

    run_churn(&unbounded);
    REQUIRE_OK(pt_recording_load(loaded, path));
    CHECK_THAT(!pt_profile_count(loaded, PT_TABLE_NOTES), "%s",
               pt_profile_count(loaded, PT_TABLE_NOTES) ? pt_profile_note(loaded, 0)->text : "");
    CHECK_CONTAINS(list_samples(loaded, 0), " wait@");
    CHECK(g_str_equal(list_samples(loaded, 0), list_samples(unbounded.profile, from)));
    return loaded;
}

static void check_small(const struct pt_profile *profile, uint32_t most)
{
    static const enum pt_table tables[] = {PT_TABLE_PROCESSES, PT_TABLE_THREADS, PT_TABLE_FUNCTIONS,
                                           PT_TABLE_LOCATIONS, PT_TABLE_CODE};

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        CHECK_THAT(pt_profile_count(profile, tables[i]) < most, "table %d has %u rows", tables[i],
                   pt_profile_count(profile, tables[i]));
}

struct stream {
    struct pt_frame_writer writer;
    struct pt_exporter *exporter;
};

static void write_chunk(void *user, struct pt_chunk *chunk)
{
    REQUIRE_OK(pt_frame_writer_put_chunk(&((struct stream *)user)->writer, chunk));
    pt_chunk_destroy(chunk);
}

static bool catch_up(void *user)
{
    pt_exporter_catch_up(((struct stream *)user)->exporter, false);
    return true;
}

static void follow(void *user, uint32_t renumbered)
{
    pt_exporter_follow_compaction(((struct stream *)user)->exporter, renumbered);
}

TEST(a_recording_keeps_all_that_its_profile_lets_go)
{
    struct churn churn = begin_churn(&small);
    struct stream stream = {0};
    int fd = open(scratch("all"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    pt_frame_writer_init(&stream.writer, fd, "all");
    stream.exporter = pt_exporter_create(churn.profile, 0, write_chunk, &stream);
    pt_profile_set_follower(churn.profile, &(struct pt_follower){catch_up, follow, &stream});
    run_churn(&churn);
    pt_exporter_catch_up(stream.exporter, true);
    pt_exporter_destroy(stream.exporter);
    pt_frame_writer_deinit(&stream.writer);
    close(fd);

    CHECK_EQUAL(pt_profile_count(check_equal_to_unbounded(scratch("all"), 0), PT_TABLE_CODE),
                ROUNDS);
    check_small(churn.profile, 1500);
    CHECK(pt_profile_count(churn.profile, PT_TABLE_CONTEXTS) < 2 * small.contexts);

    /* What is left, with its spare rows, is a profile like any other. */
    REQUIRE_OK(pt_recording_save(churn.profile, scratch("rest")));
    struct pt_profile *rest = create_profile();
    REQUIRE_OK(pt_recording_load(rest, scratch("rest")));
    CHECK(g_str_equal(list_samples(rest, 0), list_samples(churn.profile, 0)));
}

TEST(a_window_is_exact_and_all_before_it_is_let_go)
{
    struct pt_bounds bounds = {2000, 1, 64, 8000, 100, 1 << 20, .unseen = true, .window = WINDOW};
    struct churn churn = begin_churn(&bounds);
    struct pt_recorder_status written;

    run_churn(&churn);

    uint64_t from = pt_profile_end(churn.profile) + 1 - WINDOW;
    REQUIRE_OK(pt_excerpt_save(churn.profile, from, PT_TIME_END, scratch("last"), &written));
    CHECK_EQUAL(written.samples, WINDOW / ROUND_TIME * SAMPLES_A_ROUND);

    struct pt_profile *loaded = check_equal_to_unbounded(scratch("last"), from);
    CHECK_NEAR(pt_profile_end(loaded) - pt_profile_start(loaded), WINDOW, PT_MICROSECOND);
    CHECK_EQUAL(pt_profile_count(loaded, PT_TABLE_THREADS), WINDOW / ROUND_TIME);
    CHECK_EQUAL(pt_profile_count(loaded, PT_TABLE_CODE), WINDOW / ROUND_TIME - 1);
    check_small(churn.profile, 7000);
}
