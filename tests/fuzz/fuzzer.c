/* libFuzzer's entry points. FUZZ_TARGET names the target; without it the program lists them. Its
 * seeds are written to the folder FUZZ_CORPUS. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/target.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *chosen;

static void write_seeds(const char *folder)
{
    g_autoptr(GPtrArray) seeds = fuzz_seeds(chosen);

    for (unsigned i = 0; i < seeds->len; i++) {
        const GByteArray *seed = seeds->pdata[i];
        g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, i);

        if (!g_file_set_contents(path, (const char *)seed->data, seed->len, NULL))
            g_error("cannot write %s", path);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *name = g_getenv("FUZZ_TARGET");

    for (const GList *link = fuzz_targets(); link; link = link->next) {
        const struct fuzz_target *target = link->data;

        if (!name)
            puts(target->name);
        else if (g_str_equal(name, target->name))
            chosen = target;
    }
    if (name && !chosen)
        fprintf(stderr, "there is no fuzz target '%s'\n", name);
    if (!chosen)
        exit(name != NULL);
    if (g_getenv("FUZZ_CORPUS"))
        write_seeds(g_getenv("FUZZ_CORPUS"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_run(chosen, bytes, size);
    return 0;
}
