#include "src/store/output_name.h"

#include <stdlib.h>
#include <sys/stat.h>

uint32_t pt_launcher_rank(void)
{
    /* Slurm comes last: under mpirun in a job, its variable numbers the nodes' daemons. */
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "PMI_ID", "SLURM_PROCID"};

    for (size_t index = 0; index < G_N_ELEMENTS(variables); index++) {
        const char *value = getenv(variables[index]);
        guint64 rank = 0;

        if (value && g_ascii_string_to_unsigned(value, 10, 0, PT_NONE - 1, &rank, NULL))
            return rank;
    }
    return PT_NONE;
}

static struct pt_error *append_field(GString *name, const char *pattern, char field, uint32_t pid)
{
    switch (field) {
    case 'r':
        if (pt_launcher_rank() == PT_NONE)
            return pt_error_advise(
                pt_error_create("%s asks for a rank with %%r, but this process has none", pattern),
                "start prof-top under mpirun, mpiexec or srun, or use %%p (pid) or %%h (host)");
        g_string_append_printf(name, "%u", pt_launcher_rank());
        return NULL;
    case 'h':
        g_string_append(name, g_get_host_name());
        return NULL;
    case 'p':
        g_string_append_printf(name, "%u", pid);
        return NULL;
    case '%':
        g_string_append_c(name, '%');
        return NULL;
    default:
        return pt_error_advise(pt_error_create("%s has a %% that stands for nothing", pattern),
                               "use %%r (rank), %%h (host), %%p (pid), or %%%% for a plain %%");
    }
}

struct pt_error *pt_output_name_expand(const char *pattern, uint32_t pid, char **ret)
{
    g_autoptr(GString) name = g_string_new(NULL);

    for (const char *next = pattern; *next; next++) {
        struct pt_error *error = NULL;

        if (*next == '%')
            error = append_field(name, pattern, *++next, pid);
        else
            g_string_append_c(name, *next);
        if (error)
            return pt_error_as_usage(error);
    }
    *ret = g_strdup(name->str);
    return NULL;
}

char *pt_output_name_unused(const char *path, uint32_t *next)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *suffix = (*name ? strrchr(name + 1, '.') : NULL) ?: name + strlen(name);
    struct stat status;

    for (;;) {
        uint32_t number = (*next)++;
        g_autofree char *candidate =
            g_strdup_printf("%.*s-%u%s", (int)(suffix - path), path, number, suffix);

        if (lstat(candidate, &status) != 0)
            return g_steal_pointer(&candidate);
    }
}
