#include "agents/python/command.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

static bool is_python_script(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char line[256] = "";

    if (fd < 0)
        return false;

    bool is_script = pread(fd, line, sizeof(line) - 1, 0) > 0 && g_str_has_prefix(line, "#!");
    close(fd);
    return is_script && g_strstr_len(line, (gssize)strcspn(line, "\n"), "python");
}

bool pt_python_is_likely_in(const char *command)
{
    g_auto(GStrv) words = NULL;

    if (!g_shell_parse_argv(command, NULL, &words, NULL))
        return false;
    for (char **word = words; *word; word++) {
        g_autofree char *name = g_path_get_basename(*word);

        if (g_str_has_prefix(name, "python") || g_str_has_suffix(name, ".py"))
            return true;
    }
    return is_python_script(words[0]);
}
