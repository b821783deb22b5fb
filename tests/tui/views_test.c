/* Every view of a known recording, as whole screens from the real program. */
#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/store/recording.h"
#include "tests/tui/fixture.h"

static void expect(struct terminal *terminal, const char *name)
{
    terminal_await_snapshot(terminal, source_file(text("tests/tui/screens/%s.txt", name)));
}

#define EXPECT_AFTER(terminal, name, ...)                                                          \
    do {                                                                                           \
        TERMINAL_PRESS(terminal, __VA_ARGS__);                                                     \
        expect(terminal, name);                                                                    \
    } while (0)

/* The row that is drawn in reverse video, which without colours is the selected one. */
static void await_selected(struct terminal *terminal, const char *name)
{
    const char *pattern =
        text("^(\033\\[[0-9;]*m)*\033\\[(0;)?7m(\033\\[[0-9;]*m)* .*%%.* %s", name);

    terminal_await_styled(terminal, pattern);
}

static struct terminal *view_without_colour(void)
{
    return fixture_view(&(struct terminal_options){.env = ARGV("NO_COLOR=1")});
}

TEST(each_numbered_view)
{
    struct terminal *terminal = fixture_view(NULL);

    expect(terminal, "functions");
    EXPECT_AFTER(terminal, "tree", "2");
    EXPECT_AFTER(terminal, "tree-bottom-up", "b", "Right");
    EXPECT_AFTER(terminal, "flame", "Tab");
    EXPECT_AFTER(terminal, "flame-zoomed", "Down", "Down", "Enter");
    EXPECT_AFTER(terminal, "threads", "4");
    EXPECT_AFTER(terminal, "counters", "5");
    EXPECT_AFTER(terminal, "timeline", "7");
    EXPECT_AFTER(terminal, "help", "?");
    EXPECT_AFTER(terminal, "notes", "!");
    EXPECT_AFTER(terminal, "timeline", "Escape");
    terminal_quit(terminal);
}

TEST(enter_goes_from_a_counter_to_an_instruction_and_escape_comes_back)
{
    struct terminal *terminal = fixture_view(NULL);

    EXPECT_AFTER(terminal, "drill-counter", "5", "Down", "Down", "Enter");
    EXPECT_AFTER(terminal, "drill-thread", "Enter");
    EXPECT_AFTER(terminal, "drill-calls", "/", "dict", "Enter", "Enter");
    EXPECT_AFTER(terminal, "drill-lines", "Enter");
    EXPECT_AFTER(terminal, "drill-instructions", "Enter");
    EXPECT_AFTER(terminal, "drill-lines", "Escape");
    EXPECT_AFTER(terminal, "drill-calls", "Escape");
    EXPECT_AFTER(terminal, "drill-counter", "BSpace", "BSpace");
    terminal_quit(terminal);
}

TEST(other_sizes_and_an_ascii_locale)
{
    struct terminal *terminal =
        fixture_view(&(struct terminal_options){.columns = 132, .rows = 30});

    expect(terminal, "functions-wide");
    terminal_resize(terminal, 48, 16);
    expect(terminal, "functions-narrow");
    TERMINAL_PRESS(terminal, ">");
    terminal_await_pattern(terminal, "^ +40\\.0% +40\\.0% +15\\.0% dict_find(.*\n)+ > ipc 0\\.50");
    terminal_quit(terminal);

    terminal = fixture_view(&(struct terminal_options){.env = ARGV("LC_ALL=C")});
    expect(terminal, "functions-ascii");
    EXPECT_AFTER(terminal, "tree-ascii", "2");
    terminal_quit(terminal);
}

TEST(one_key_ranks_every_view_by_another_counter)
{
    struct terminal *terminal = fixture_view(NULL);

    TERMINAL_PRESS(terminal, "e");
    terminal_await_pattern(terminal, "Module *\n +56\\.4% +56\\.4% .* lzf_compress");
    TERMINAL_PRESS(terminal, "4");
    terminal_await_pattern(terminal, "function *\n +56\\.4% .* packer 5200");
    TERMINAL_PRESS(terminal, "e", "e", "1");
    terminal_await_pattern(terminal, "by ipc(.*\n)+ +3\\.00 +3\\.00 .* lzf_compress.*\n +2\\.00 ");
    TERMINAL_PRESS(terminal, "e", "%");
    terminal_await_pattern(terminal, "^ +3\\.20M +3\\.20M .* dict_find");
    terminal_quit(terminal);
}

TEST(a_text_filter_holds_across_views)
{
    struct terminal *terminal = fixture_view(NULL);

    TERMINAL_PRESS(terminal, "\\", "LZF", "Enter");
    CHECK_CONTAINS(terminal_await_gone(terminal, "dict_find"), "lzf_compress");
    for (const char *view = "234"; *view; view++) {
        TERMINAL_PRESS(terminal, "Tab");

        const char *screen = terminal_await(terminal, *view == '2'   ? "top-down"
                                                      : *view == '3' ? "[all]"
                                                                     : "Top function");
        CHECK_THAT(strstr(screen, "lzf_compress") && !strstr(screen, "dict_find"), "%s", screen);
    }
    TERMINAL_PRESS(terminal, "Escape");
    terminal_await(terminal, "dict_find");
    terminal_quit(terminal);
}

TEST(one_key_gives_the_samples_of_glue_to_its_caller)
{
    struct terminal *terminal = fixture_view(NULL);

    TERMINAL_PRESS(terminal, "H");
    terminal_await_pattern(terminal, "outside the runtime.*(.*\n)+ +25\\.0% +25\\.0% .* save");
    terminal_await_gone(terminal, "lzf_compress");
    TERMINAL_PRESS(terminal, "H");
    terminal_await(terminal, "lzf_compress");
    terminal_quit(terminal);
}

TEST(bottom_up_a_filter_keeps_whole_stacks_and_unfolds_as_far_as_the_match)
{
    struct terminal *terminal = fixture_view(NULL);

    TERMINAL_PRESS(terminal, "2", "b", "\\", "expire", "Enter");
    terminal_await_pattern(terminal, "Function\n.*▾ dict_find\n.*└▸ expire\n"
                                     ".*▾ store::.*rehash\n.*└▸ expire\n\n");
    TERMINAL_PRESS(terminal, "3", "b");

    const char *screen = terminal_await_pattern(terminal, "^▏dict_find.*▏store.*\n▏expire");
    CHECK_THAT(!strstr(screen, "▏serve") && !strstr(screen, "lzf"), "%s", screen);
    terminal_quit(terminal);
}

static void save_many_samples(const char *path)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_sample sample = {.value = 1, .count = 1, .context = PT_CONTEXT_TRUNCATED};

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 1, .rank = PT_NONE});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 1, .name = "only"});
    for (; sample.time < 120 * PT_SECOND; sample.time += PT_MILLISECOND)
        pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    REQUIRE_OK(pt_recording_save(profile, path));
}

/* The word is gone too soon to be seen on the screen, so script(1) keeps all that was written. */
TEST(only_a_new_pass_over_many_samples_says_that_it_is_working)
{
    save_many_samples(scratch("many.prof")); /* too many to go over ahead of the key */

    const char *command = text("'%s' view many.prof", built("prof-top"));
    struct terminal *terminal = terminal_open(ARGV("script", "-qec", command, "written"), NULL);
    terminal_await(terminal, "[truncated]");
    TERMINAL_PRESS(terminal, "2", "4");
    terminal_await(terminal, "Top function");
    TERMINAL_PRESS(terminal, "Enter");
    CHECK(!strstr(terminal_await(terminal, "Threads › only"), "Working"));
    TERMINAL_PRESS(terminal, "q");
    CHECK_EQUAL(terminal_await_exit(terminal), 0);

    /* One came at the start, and one with the thread. */
    g_auto(GStrv) parts = g_strsplit(file_text(scratch("written")), "Working", 0);
    CHECK_EQUAL(g_strv_length(parts) - 1, 2);
}

TEST(trends_and_ranges_over_merged_samples_are_marked)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_sample sample = {
        .time = 64 * PT_SECOND, .value = 1, .count = 1, .context = PT_CONTEXT_TRUNCATED};

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 1, .rank = PT_NONE});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 1, .name = "only"});
    for (; sample.time < 320 * PT_SECOND; sample.time += PT_MILLISECOND)
        pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    pt_profile_fold(profile, PT_LOG_SAMPLES, 256 * PT_SECOND, UINT64_MAX, 0);
    REQUIRE_OK(pt_recording_save(profile, scratch("late.prof")));

    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "view", "late.prof"), NULL);
    CHECK_CONTAINS(terminal_await(terminal, "~Trend"), "times ~16.0s");
    /* This range lies within one merged row, and so holds no sample at all. */
    TERMINAL_PRESS(terminal, "7", "Right", "[", "]");
    CHECK_CONTAINS(terminal_await(terminal, "range 5."), "times ~16.0s");
    TERMINAL_PRESS(terminal, "c");
    terminal_await_gone(terminal, "range 5.");
    terminal_drag(terminal, 6, 72, 76);
    terminal_await_gone(terminal, "times ~");
    terminal_quit(terminal);
}

TEST(a_row_of_pending_names_opens_no_page)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    uint32_t image = pt_profile_intern_image(
        profile, &(struct pt_image){.kind = PT_MODULE_FILE, .name = "lib.so"});
    uint32_t location = pt_profile_intern_location(profile, image, 0x1000, 0);
    struct pt_sample sample = {
        .time = PT_SECOND, .context = pt_profile_intern_context(profile, 0, location), .value = 1};

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 1, .rank = PT_NONE});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 1, .name = "only"});
    pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    REQUIRE_OK(pt_recording_save(profile, scratch("pending.prof")));

    struct terminal *terminal =
        terminal_open(ARGV(built("prof-top"), "view", "pending.prof"), NULL);
    terminal_await(terminal, "lib.so+?");
    TERMINAL_PRESS(terminal, "Enter");
    CHECK(!strstr(terminal_await(terminal, "have not been looked up"), "Callers"));
    TERMINAL_PRESS(terminal, "1");
    terminal_await_gone(terminal, "have not been looked up");
    TERMINAL_PRESS(terminal, "a");
    terminal_await(terminal, "have not been looked up");
    terminal_quit(terminal);
}

TEST(filters_by_process_thread_and_module)
{
    struct terminal *terminal = fixture_view(NULL);

    EXPECT_AFTER(terminal, "choose-process", "p");
    TERMINAL_PRESS(terminal, "End", "Enter");
    terminal_await_pattern(terminal, "Only process rank 1(.*\n)+ +100% +100% .* lzf_compress");
    TERMINAL_PRESS(terminal, "c", "t", "/", "4122", "Enter", "Enter");
    terminal_await_pattern(terminal, "Only thread a\\) R(.*\n)+ +50\\.0% +50\\.0% .*rehash");
    TERMINAL_PRESS(terminal, "c", "/", "tcp_", "Enter", "m", "Enter");
    terminal_await_pattern(terminal, "Only module \\[kernel\\](.*\n)+ +100% +100% .* tcp_sendmsg");
    terminal_quit(terminal);
}

TEST(a_range_on_the_timeline_holds_in_other_views)
{
    struct terminal *terminal = fixture_view(NULL);

    EXPECT_AFTER(terminal, "timeline-range", "7", "End", "[", "Left", "Left", "Left", "Left", "]");
    TERMINAL_PRESS(terminal, "1");
    terminal_await_pattern(terminal, "^ +40\\.0% +40\\.0% .* lzf_compress");
    TERMINAL_PRESS(terminal, "7");
    terminal_drag(terminal, 6, 30, 45);
    TERMINAL_PRESS(terminal, "1");
    CHECK(!strstr(terminal_await_pattern(terminal, "^ +53\\.3% +53\\.3% .* dict_find"), "lzf"));
    terminal_quit(terminal);
}

TEST(the_selection_stays_on_its_row_while_rows_move)
{
    struct terminal *terminal = view_without_colour();

    await_selected(terminal, "dict_find");
    TERMINAL_PRESS(terminal, "Down");
    await_selected(terminal, "lzf_compress");
    TERMINAL_PRESS(terminal, "s");
    terminal_await_pattern(terminal, "Total▼.*\n +70\\.0% .* main");
    await_selected(terminal, "lzf_compress");
    TERMINAL_PRESS(terminal, "I");
    terminal_await_pattern(terminal, "Total▲.*\n.* 5\\.0% ");
    await_selected(terminal, "lzf_compress");
    terminal_quit(terminal);
}

TEST(search_moves_and_unfolds_the_tree)
{
    struct terminal *terminal = view_without_colour();

    TERMINAL_PRESS(terminal, "/", "解析", "Enter");
    await_selected(terminal, "解析する");
    TERMINAL_PRESS(terminal, "2", "*", "*");
    terminal_await(terminal, "top-down");
    CHECK(!strstr(terminal_await_gone(terminal, "expire"), "tcp_sendmsg"));
    TERMINAL_PRESS(terminal, "/", "tcp", "Enter");
    await_selected(terminal, "tcp_sendmsg");
    TERMINAL_PRESS(terminal, "/", "absent");
    terminal_await(terminal, "No match for 'absent'");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_quit(terminal);
}

TEST(colour_unless_no_color_is_set)
{
    static const char colour[] = "\033\\[([0-9]+;)*[34][0-8][;m]";
    struct terminal *coloured = fixture_view(&(struct terminal_options){.env = ARGV("NO_COLOR=")});
    struct terminal *plain = view_without_colour();

    CHECK(g_regex_match_simple("\033\\[46m +40\\.0% [^\033]* dict_find",
                               terminal_styled_screen(coloured), 0, 0));
    CHECK(g_regex_match_simple(colour, terminal_styled_screen(coloured), 0, 0));
    CHECK(!g_regex_match_simple(colour, terminal_styled_screen(plain), 0, 0));
    CHECK_TEXT(terminal_screen(plain), terminal_screen(coloured));
}

TEST(the_mouse_selects_opens_sorts_and_scrolls)
{
    struct terminal *terminal = view_without_colour();

    terminal_drag(terminal, 6, 60, 60);
    await_selected(terminal, "lzf_compress");
    terminal_drag(terminal, 6, 60, 60);
    terminal_await(terminal, "Functions › lzf_compress");
    terminal_drag(terminal, 2, 4, 4);
    terminal_await_gone(terminal, "Callers");
    terminal_drag(terminal, 4, 11, 11);
    terminal_await(terminal, "Total▼");
    terminal_type(terminal, "\033[<64;1;8M\033[<64;1;8M");
    await_selected(terminal, "main");
    terminal_quit(terminal);
}

TEST(an_unknown_key_sequence_does_nothing)
{
    struct terminal *terminal = fixture_view(NULL);

    terminal_type(terminal, "\033[27;5;4~j");
    terminal_await(terminal, "hot path: main › save › lzf_compress");
    terminal_quit(terminal);
}

TEST(live_keys_say_that_they_do_not_apply_to_a_recording)
{
    struct terminal *terminal = fixture_view(NULL);

    TERMINAL_PRESS(terminal, "r");
    terminal_await(terminal, "Recording applies only while a target is being sampled.");
    TERMINAL_PRESS(terminal, "z");
    CHECK_CONTAINS(terminal_await(terminal, "Resetting applies only"), "dict_find");
    terminal_quit(terminal);
}
