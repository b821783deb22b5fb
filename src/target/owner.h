/* The fact "user" tells annotation which files the target could read. It is a uid, or "several".
 * Root counts only while nobody else does. */
#pragma once

#include "src/profile/profile.h"

/* Counts the owner of the running process @pid. Takes the profile's lock. */
void pt_note_owner(struct pt_profile *profile, uint32_t pid);
