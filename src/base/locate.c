#include "src/base/locate.h"

#include <glib.h>

char *pt_agent_file(const char *name)
{
    /* From the program's folder: as built, and as installed. */
    static const char *const folders[] = {"agents", PT_AGENTS_FROM_BINDIR};
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);

    for (size_t i = 0; program && i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *relative = g_build_filename("..", folders[i], name, NULL);
        g_autofree char *path = g_canonicalize_filename(relative, program);

        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}
