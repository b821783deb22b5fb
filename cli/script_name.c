#include "cli/script_name.h"

#include <glib.h>
#include <stdbool.h>

/* Each list has a space on both sides of each word. */
static const struct interpreter {
    const char *names;          /* without a version */
    const char *valued;         /* options whose value is the next word */
    const char *inline_program; /* options after which there is no script */
} interpreters[] = {
    {" python pypy ", " -W -X --check-hash-based-pycs ", " -c "},
    {" ruby ", " -I -r -C -E ", " -e "},
    {" node nodejs ", " -r --require --import --loader -C --conditions ", " -e --eval -p --print "},
    {" java ",
     " -cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports ", ""},
    {" perl ", " -I ", " -e -E "},
    {" php ", " -c -d ", " -r "},
    {" lua luajit ", " -l ", " -e "},
    {" sh bash dash ksh zsh ", " -o -O --rcfile ", " -c -ec -lc -xc -s "},
};

static bool lists(const char *list, const char *word, size_t length)
{
    g_autofree char *item = g_strdup_printf(" %.*s ", (int)length, word);

    return strstr(list, item);
}

static const struct interpreter *find_interpreter(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

    for (size_t i = 0; i < G_N_ELEMENTS(interpreters); i++) {
        if (lists(interpreters[i].names, name, strcspn(name, "0123456789")))
            return &interpreters[i];
    }
    return NULL;
}

/* After Python's -m and Java's -jar, the next word is the one, as it is after any flag. */
const char *pt_script_name(char *const *words)
{
    const struct interpreter *interpreter = find_interpreter(words[0]);

    for (char *const *word = words + 1; interpreter && *word; word++) {
        if (**word != '-')
            return *word;
        if (lists(interpreter->inline_program, *word, strlen(*word)))
            break;
        if (word[1] && lists(interpreter->valued, *word, strlen(*word)))
            word++;
    }
    return NULL;
}
