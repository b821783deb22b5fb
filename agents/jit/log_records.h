/* Parses the records of a collector's log. */
#pragma once

#include "agents/jit/sink.h"

struct pt_jit_records {
    struct pt_jit_sink sink;
    uint64_t until;    /* later ones are left out */
    uint64_t now;      /* none can be later than this */
    GHashTable *names; /* gets each method's, by key; or NULL */
    bool damaged;
};

/* Takes the whole records, and returns their length. @user is the struct above. */
size_t pt_jit_records_take(void *user, const uint8_t *bytes, size_t size);
