/* One version of a piece of generated code, as an agent declared it. For this folder only. */
#pragma once

#include "src/base/agent.h"
#include "src/profile/profile.h"
#include "src/unwind/generated_code.h"

/* The part that outlives a move: names and lines. Counted, as a GRcBox. */
struct pt_method_text {
    const char *name;
    const char *signature;
    const char *module;
    const char *file;
    uint32_t line_count;
    struct pt_agent_line lines[]; /* by offset. The strings follow */
};

struct pt_inlined {
    struct pt_method_text *text;
    uint64_t key;
    uint64_t offset; /* within the method; until it has one, the address */
    uint64_t size;
    uint32_t depth; /* 1 for what was inlined into the method itself */
};

/* Counted, as a GRcBox. */
struct pt_method {
    struct pt_generated code; /* its bytes and unwind data are the method's own */
    struct pt_method_text *text;
    GArray *inlined;    /* of struct pt_inlined; or NULL */
    GHashTable *depths; /* theirs, by key */
    uint64_t key;
    uint64_t time;
    uint64_t serial; /* never 0; only a correction of this method gets it again */
    uint32_t flags;  /* of enum pt_agent_code_flag */
    uint32_t pieces; /* how many ranges it holds */
    bool dead;
    bool doubtful;  /* nothing says when it took the place of other code */
    bool sought;    /* its bytes were looked for in the target */
    bool fetched;   /* and found, so they are from later than its first sample */
    bool listed[2]; /* they are in the profile: under its plain name, and its marked one */
    GList same_key; /* its link among the live regions with its key */
};

struct pt_method_text *pt_method_text_create(const struct pt_agent_code *code);

struct pt_method *pt_method_create(const struct pt_agent_code *code);
struct pt_method *pt_method_copy(const struct pt_method *method, uint64_t start, uint64_t time);
void pt_method_release(void *method);

/* Leaves only the range. */
void pt_method_kill(struct pt_method *method);

/* Takes over the text of @inlined, whose offset is still an address. False, and takes nothing,
 * unless it lies within the method, which is or holds @parent_key. */
bool pt_method_adopt(struct pt_method *method, uint64_t parent_key, struct pt_inlined inlined);

/* Names @location as the method's code at @address, with a mark if that is @unsure. Needs the
 * profile's lock. */
void pt_method_name(const struct pt_method *method, uint64_t address, bool unsure,
                    struct pt_profile *profile, uint32_t location);

/* The offsets at which the line or the inlined function may change: uint64_t, sorted, from 0 to
 * the size. The caller unrefs it. */
GArray *pt_method_boundaries(const struct pt_method *method);
