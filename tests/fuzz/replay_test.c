/* Runs every fuzz target on its seeds, and on each input in corpus/ that once showed a fault. */
#include "tests/fuzz/target.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

TEST(every_seed_is_understood_and_survives_being_cut)
{
    for (const GList *link = fuzz_targets(); link; link = link->next) {
        const struct fuzz_target *target = link->data;
        g_autoptr(GPtrArray) seeds = fuzz_seeds(target);

        CHECK_THAT(seeds->len, "%s has no seeds", target->name);
        for (unsigned i = 0; i < seeds->len; i++) {
            const GByteArray *seed = seeds->pdata[i];

            CHECK_THAT(fuzz_run(target, seed->data, seed->len), "%s, seed %u", target->name, i);
            fuzz_run(target, seed->data, seed->len * 3 / 4);
        }
    }
}

/* A file is called TARGET.FAULT. */
static bool replay(const char *name)
{
    g_autofree char *bytes = NULL;
    size_t size;

    REQUIRE(
        g_file_get_contents(source_file(text("tests/fuzz/corpus/%s", name)), &bytes, &size, NULL));
    for (const GList *link = fuzz_targets(); link; link = link->next) {
        const struct fuzz_target *target = link->data;

        if (g_str_has_prefix(name, text("%s.", target->name))) {
            fuzz_run(target, bytes, size);
            return true;
        }
    }
    return false;
}

TEST(no_past_fault_is_back)
{
    g_autoptr(GDir) corpus = g_dir_open(source_file("tests/fuzz/corpus"), 0, NULL);
    unsigned count = 0;

    REQUIRE(corpus);
    for (const char *name; (name = g_dir_read_name(corpus)); count++) {
        printf("# %s\n", name);
        fflush(stdout);
        CHECK_THAT(replay(name), "%s belongs to no target", name);
    }
    CHECK(count > 0);
}
