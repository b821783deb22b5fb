/* What prof-top itself says, always on stderr and always as harmless text. */
#pragma once

#include "src/profile/profile.h"

#define PT_EXIT_USAGE 2

/* From now on nothing here waits for stderr. */
void pt_say_through_spool(void);

void pt_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the cause and the remedy, destroys @error, and gives the exit status. */
int pt_say_error(struct pt_error *error);

/* Prints the profile's notes from *next on, of at least @level, and moves *next past them. */
void pt_say_notes(struct pt_profile *profile, enum pt_note_level level, uint32_t *next);
