/* What a screen of 80x24 leaves out, and what it must not. */
#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/store/recording.h"
#include "tests/tui/terminal.h"

#define LONG_NAME "compress_block_with_dictionary"
#define REMEDY "sudo sysctl kernel.perf_event_paranoid=1, or run it as root, and then record again"

enum {
    CLOCK,
    IDLENESS,
    FAULTS,
    WALL,
    OFF_CPU,
    MISSES,
    LOADS,
    STORES,
};

/* @frames are split by '>', outermost first. */
static void add(struct pt_profile *profile, const char *frames, uint32_t metric, uint64_t value)
{
    g_auto(GStrv) names = g_strsplit(frames, ">", -1);
    uint32_t image =
        pt_profile_intern_image(profile, &(struct pt_image){.kind = PT_MODULE_FILE, .name = "app"});
    struct pt_sample row = {.time = PT_SECOND, .metric = metric, .value = value, .count = 1};

    for (char **name = names; *name; name++) {
        struct pt_function function = {.image = image, .name = *name};
        struct pt_frame frame = {pt_profile_intern_function(profile, &function), 0, ""};

        row.context = pt_profile_intern_context(profile, row.context,
                                                pt_profile_intern_logical(profile, &frame));
    }
    pt_profile_append(profile, PT_LOG_SAMPLES, &row);
}

static struct terminal *view(void)
{
    static const struct pt_metric metrics[] = {
        {"cpu-clock", .unit = PT_UNIT_NANOSECONDS},
        {"idleness", .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        {.name = "faults"},
        {"wall", .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        {"off-cpu", .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        {.name = "mispredict"},
        {.name = "loadcount"},
        {.name = "storesize"},
    };
    g_autoptr(pt_profile) profile = pt_profile_create();

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        REQUIRE_OK(pt_profile_put_metric(profile, &metrics[i], NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 1, .rank = PT_NONE});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 1, .name = "only"});
    for (uint32_t metric = WALL; metric <= STORES; metric++)
        if (metric != OFF_CPU)
            add(profile, "_start>start_main>call_main>main>" LONG_NAME, metric, 700);
    add(profile, "_start>start_main>call_main>main>" LONG_NAME, CLOCK, 700);
    add(profile, "_start>start_main>at_exit", CLOCK, 10);
    for (int i = 0; i < 29; i++)
        add(profile, text("_start>start_main>call_main>main>small>step_%d", i), CLOCK, 10);
    add(profile, "_start>start_main>call_main>main>sleeper", OFF_CPU, 1000);
    pt_profile_intern_note(
        profile, &(struct pt_note){PT_NOTE_INFO,
                                   "the time that the program spends in the kernel is not sampled, "
                                   "for want of privileges",
                                   REMEDY});
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_INFO, "nothing can be done", ""});
    REQUIRE_OK(pt_recording_save(profile, scratch("app.prof")));

    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "view", "app.prof"), NULL);
    terminal_await(terminal, "Quit");
    return terminal;
}

TEST(names_come_before_columns_and_a_blank_column_is_left_out)
{
    struct terminal *terminal = view();
    const char *screen = terminal_await_pattern(terminal, "^ +70\\.0% .* " LONG_NAME);

    CHECK_CONTAINS(screen, "loadcount");
    CHECK_THAT(!strstr(screen, "faults") && !strstr(screen, "off"), "%s", screen);
    TERMINAL_PRESS(terminal, "End");
    screen = terminal_await_pattern(terminal, "^ +100% +sleeper");
    CHECK_THAT(strstr(screen, "off-cpu") && !strstr(screen, "loadcount"), "%s", screen);
    terminal_quit(terminal);
}

TEST(a_remedy_is_shown_whole)
{
    struct terminal *terminal = view();

    terminal_await_pattern(terminal, "… ! 2 notes\n sudo sysctl kernel.perf_event_paranoid=1, or "
                                     "run it as root, and then record\n again\n\\? Help");
    terminal_quit(terminal);
}

TEST(metrics_that_are_zero_are_skipped)
{
    struct terminal *terminal = view();

    TERMINAL_PRESS(terminal, "e");
    terminal_await_pattern(terminal, "thread +wall +all");
    TERMINAL_PRESS(terminal, "E", "5");

    const char *screen = terminal_await_pattern(terminal, "● cpu-clock(.*\n)+ Nothing in idleness");
    CHECK_THAT(!strstr(screen, "   idleness"), "%s", screen);
    terminal_quit(terminal);
}

TEST(the_way_to_main_is_one_row_until_it_is_opened)
{
    struct terminal *terminal = view();

    TERMINAL_PRESS(terminal, "2");
    terminal_await_pattern(terminal, "^ +100% .*▸ _start › 2 more.*\n +99\\.0% .*▾ main");
    TERMINAL_PRESS(terminal, "+");
    terminal_await_pattern(terminal, "▾ _start.*\n.*▾ start_main.*\n.*▾ call_main.*\n.*▾ main");
    TERMINAL_PRESS(terminal, "3");
    terminal_await_pattern(terminal, "^▏_start › 2 more\n▏main\n▏" LONG_NAME);
    TERMINAL_PRESS(terminal, "Down", "Down", "Enter");
    terminal_await_pattern(terminal, "Flame › main\n▏main\n▏" LONG_NAME);
    TERMINAL_PRESS(terminal, "Escape");
    terminal_await(terminal, "2 more");
    TERMINAL_PRESS(terminal, "Up", "Enter");
    terminal_await_pattern(terminal, "^▏_start\n▏start_main\n.*▏call_main");
    TERMINAL_PRESS(terminal, "3", "/", "call_m", "Enter");
    terminal_await(terminal, " call_main  app");
    terminal_quit(terminal);
}

TEST(a_key_that_does_nothing_says_so)
{
    static const char *const answers[][2] = {
        {"y", "That key has no use"}, {"b", "Nothing to invert"},
        {"[", "chosen in Timeline"},  {"n", "Search with / first"},
        {"8", "needs --data"},        {"c", "no filter to clear"},
        {"H", "there are none here"}, {"+", "Nothing to fold or unfold"},
    };
    struct terminal *terminal = view();

    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
        TERMINAL_PRESS(terminal, answers[i][0]);
        terminal_await(terminal, answers[i][1]);
    }
    TERMINAL_PRESS(terminal, "2", "b");
    CHECK(!strstr(terminal_await(terminal, "bottom-up"), "Nothing to"));
    terminal_quit(terminal);
}

static void add_reading(struct pt_profile *profile, uint32_t thread, uint32_t kind, uint64_t value)
{
    struct pt_sample row = {.time = PT_SECOND, .thread = thread, .metric = kind, .value = value};

    pt_profile_append(profile, PT_LOG_READINGS, &row);
}

/* Three compilers, whose samples cover a tenth of their CPU time, all in one line of a script. */
static struct terminal *view_build(void)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_image image = {.kind = PT_MODULE_LOGICAL, .name = "shop.py"};
    struct pt_function function = {pt_profile_intern_image(profile, &image),
                                   .name = "warehouse.accounting.Report.total.<locals>.<genexpr>"};
    struct pt_frame frame = {pt_profile_intern_function(profile, &function), 3, scratch("shop.py")};
    struct pt_sample row = {.time = PT_SECOND, .value = 12 * PT_MILLISECOND, .count = 1};

    REQUIRE(g_file_set_contents(frame.file, "class Report:\n    def total():\n        return 1\n",
                                -1, NULL));
    REQUIRE_OK(pt_profile_put_metric(
        profile, &(struct pt_metric){"cpu-clock", .unit = PT_UNIT_NANOSECONDS}, NULL));
    row.context = pt_profile_intern_context(profile, 0, pt_profile_intern_logical(profile, &frame));
    for (uint32_t pid = 1; pid <= 3; pid++) {
        struct pt_process process = {
            .pid = pid,
            .rank = PT_NONE,
            .name = "cc1",
            .host = "builder",
            .command =
                pid < 3 ? text("/usr/lib/gcc/x86_64-linux-gnu/12/cc1 -quiet %u.c", pid) : ""};
        struct pt_thread thread = {.process = pt_profile_put_process(profile, PT_NONE, &process),
                                   .tid = pid,
                                   .name = "cc1"};

        row.thread = pt_profile_put_thread(profile, PT_NONE, &thread);
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
        add_reading(profile, row.thread, PT_READING_CPU_TIME, 10 * row.value);
        add_reading(profile, row.thread, PT_READING_SEEN_TIME, row.value);
    }
    REQUIRE_OK(pt_recording_save(profile, scratch("build.prof")));
    return terminal_open(ARGV(built("prof-top"), "view", "build.prof"), NULL);
}

TEST(the_first_function_is_selected_and_keeps_the_end_of_its_name)
{
    struct terminal *terminal = view_build();

    terminal_await_pattern(terminal,
                           "\\[not sampled\\] +324ms CPU\n.* …[\\w.]*<locals>.<genexpr> ");
    TERMINAL_PRESS(terminal, "a");
    terminal_await_pattern(terminal, "1 class Report:\n +2  def total\\(\\):\n.* 3   return 1$");
    terminal_quit(terminal);
}

TEST(processes_show_what_tells_their_commands_apart)
{
    struct terminal *terminal = view_build();

    terminal_await(terminal, "Quit");
    TERMINAL_PRESS(terminal, "4");
    terminal_await_pattern(terminal, "^ cc1 1  /usr/lib/gcc");
    TERMINAL_PRESS(terminal, "*");
    terminal_await_pattern(terminal, " cc1 1 +… 1.c\n.* cc1 2 +… 2.c$");
    TERMINAL_PRESS(terminal, "p");
    CHECK(!strstr(terminal_await_pattern(terminal, "choose a process(.*\n)+.* cc1 3"), "builder"));
    terminal_quit(terminal);
}

TEST(lines_without_their_source_say_how_to_find_it)
{
    struct terminal *terminal = view_build();

    terminal_await(terminal, "Quit");
    REQUIRE(remove(scratch("shop.py")) == 0);
    TERMINAL_PRESS(terminal, "a");
    terminal_await(terminal, "shop.py is not at hand: give report or view --source-path OLD=NEW");
    terminal_quit(terminal);
}
