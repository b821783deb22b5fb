/* What `meson install` lays out, and the Debian package's description of itself. */
#include <stdio.h>
#include <unistd.h>

#include "tests/manual/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

/* Installs, moves the tree, and returns the paths of its files, a line each. */
static const char *install_and_move(void)
{
    struct child *meson = child_run(ARGV(needed_program("meson"), "install", "--no-rebuild", "-C",
                                         built(""), "--destdir", scratch("first")),
                                    NULL);

    REQUIRE_THAT(!meson->status, "%s%s", child_stdout(meson), child_stderr(meson));
    REQUIRE(!rename(scratch("first"), scratch("moved")));
    return child_stdout(child_run(ARGV("find", scratch("moved"), "!", "-type", "d"), NULL));
}

TEST(an_installed_tree_is_whole_and_works_after_a_move)
{
    needed_program("scdoc");

    const char *files = install_and_move();
    for (const char *const *name =
             ARGV("man1/prof-top.1", "man3/prof-top-agent.3", "man3/prof-top-jit.3",
                  "prof-top/agent.h", "prof-top/jitprofiling.h", "libprof-top-jit.so",
                  "prof-top-agent.pc", "completions/prof-top", "site-functions/_prof-top");
         *name; name++)
        CHECK_CONTAINS(files, text("/%s\n", *name));
    for (const char *const *name = matches("/lib[^\\n]*/prof-top/([^/\\n]+)$", files); *name;
         name++)
        CHECK_CONTAINS(man_section("FILES"), text("_%s_", *name));

    REQUIRE(!symlink(*matches("^(.*bin/prof-top)$", files), scratch("link")));
    struct child *run = child_run(ARGV(scratch("link"), "record", "-o", "out.prof", "--agent",
                                       "pthread", "--engine", "signal", "cat", "/proc/self/maps"),
                                  NULL);
    CHECK_EQUAL(run->status, 0);
    CHECK_CONTAINS(child_stdout(run), *matches("(/moved/.*-pthread.so)$", files));
    CHECK_CONTAINS(child_stdout(run), *matches("(/moved/.*-signal.so)$", files));
}

TEST(the_package_has_our_version_and_build_needs)
{
    const char *const *declared = matches("^ ([^ ,]+),$", file_text(source_file("debian/control")));

    CHECK_TEXT(*matches("^prof-top \\((.*)\\)", file_text(source_file("debian/changelog"))),
               PT_VERSION);
    /* Every package may count on those three. */
    for (const char *const *name = matches("^(?!gcc$|libc6-dev$|dpkg-dev )([^\\s#]+)",
                                           file_text(source_file(".ci/build-packages")));
         *name; name++)
        CHECK_THAT(has(declared, *name), "debian/control lacks %s", *name);
}
