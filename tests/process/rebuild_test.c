/* Builds that follow one another at one path, through the whole program. */
#include <string.h>

#include "tests/support/folded.h"

#define NO_BUILD_ID "-Wl,--build-id=none"
#define ONE_BUILD_ID "-Wl,--build-id=0x0123456789abcdef"
#define MILLISECONDS 1e6

/* The pause ends when prof-top has written a sample, and so has had the file. */
#define UNTIL_SEEN(name)                                                                           \
    "until \"$0\" report --format folded a 2>&1 | grep -q " name "; do sleep 0.1; done"

static void shell(const char *script)
{
    struct child *child = child_run(ARGV("sh", "-ec", script, built("prof-top")), NULL);

    REQUIRE_THAT(!child->status, "%s: %s", script, child_stderr(child));
}

/* Their busy functions lie at one address. */
static void build_apple_and_berry(const char *options)
{
    REQUIRE(g_file_set_contents(scratch("work.c"),
                                "#include <time.h>\n"
                                "void NAME(void) { for (volatile int i = 0; i < TURNS; i++); }\n"
                                "int main(void) { while (clock() < 100000) NAME(); }\n",
                                -1, NULL));
    shell(text("%s -DNAME=apple -DTURNS=100000 -o apple work.c %s;"
               "gcc -DNAME=berry -DTURNS=200000 -o berry work.c %s",
               needed_program("gcc"), options, options));
}

static void check_both_have_their_time(const char *recording)
{
    const char *folded = folded_of(recording, NULL);

    CHECK_NEAR(folded_sum(folded, ";apple") / MILLISECONDS, 100, 40);
    CHECK_NEAR(folded_sum(folded, ";berry") / MILLISECONDS, 100, 40);
}

TEST(within_one_recording)
{
    for (const char *const *options = ARGV(NO_BUILD_ID, ONE_BUILD_ID); *options; options++) {
        build_apple_and_berry(*options);
        shell("rm -f a; cp apple program; \"$0\" record -e cpu-clock -o a -- sh -c '"
              "./program;" UNTIL_SEEN("apple") "; cp berry program; ./program' \"$0\"");
        check_both_have_their_time("a");
    }
}

static void record_each(void)
{
    shell("for name in apple berry; do cp $name program;"
          "\"$0\" record -e cpu-clock -o $name.prof -- ./program; done");
}

TEST(in_recordings_that_are_merged)
{
    build_apple_and_berry(ONE_BUILD_ID);
    record_each();
    shell("\"$0\" merge -o both apple.prof berry.prof");
    check_both_have_their_time("both");
}

TEST(offsets_of_different_builds_are_not_compared)
{
    build_apple_and_berry("-s " ONE_BUILD_ID);
    record_each();
    CHECK(!strstr(prof_top_output(ARGV("diff", "apple.prof", "berry.prof")), "program+0x"));
    /* A row is listed only if it differs. */
    shell("\"$0\" record -e cpu-clock -o again.prof -- sh -c './program; ./program'");
    CHECK_CONTAINS(prof_top_output(ARGV("diff", "again.prof", "berry.prof")), "program+0x");
}
