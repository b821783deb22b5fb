#include "cli/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/base/spool.h"
#include "src/base/text.h"

static bool spooling;

void pt_say_through_spool(void)
{
    spooling = true;
}

static void say_line(const char *opening, const char *text)
{
    g_autofree char *printable = pt_text_printable(text);
    g_autofree char *line = g_strconcat(opening, printable, "\n", NULL);

    if (spooling)
        pt_spool_write(STDERR_FILENO, line, strlen(line));
    else
        fputs(line, stderr);
}

void pt_say(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);

    say_line("prof-top: ", line);
}

static void say_remedy(const char *remedy)
{
    if (remedy && *remedy)
        say_line("  ", remedy);
}

int pt_say_error(struct pt_error *error)
{

    int status = error->usage ? PT_EXIT_USAGE : EXIT_FAILURE;
    pt_say("%s", error->cause);
    say_remedy(error->remedy);
    pt_error_destroy(error);
    return status;
}

void pt_say_notes(struct pt_profile *profile, enum pt_note_level level, uint32_t *next)
{
    for (;; ++*next) {
        struct pt_note note = {0};

        pt_profile_lock(profile);
        if (*next < pt_profile_count(profile, PT_TABLE_NOTES))
            note = *pt_profile_note(profile, *next);
        pt_profile_unlock(profile);
        if (!note.text)
            return;
        if (note.level >= level) {
            pt_say("%s: %s", note.level == PT_NOTE_WARNING ? "warning" : "note", note.text);
            say_remedy(note.remedy);
        }
    }
}
