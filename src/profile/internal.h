/* The profile's insides, for this folder only. */
#pragma once

#include <pthread.h>

#include "src/base/int_map.h"
#include "src/profile/bounds.h"
#include "src/profile/formula.h"
#include "src/profile/log.h"
#include "src/profile/query.h"

struct pt_profile_table {
    GArray *rows;
    size_t row_size;
    GArray *revisions;     /* of uint64_t, as long as needed for the last row that changed */
    struct pt_int_map ids; /* a key to its row's id plus one */
    GArray *spare;         /* the ids that nothing refers to any more */
};

/* Lists of the ids that were released, the oldest first. */
struct pt_ended_rows {
    GArray *threads;
    GArray *processes;
    GArray *locations;
    uint32_t remainder; /* the thread that has the samples of gathered ones; or PT_NONE */
};

/* What the latest compaction of each kind left. The next waits until that has doubled. */
struct pt_compacted_sizes {
    uint32_t merged_rows;
    uint32_t contexts;
    uint32_t threads;
    uint32_t locations;
    uint32_t accesses;
    size_t text_bytes;
};

struct pt_unused_texts {
    GHashTable *texts; /* a set, which owns them */
    uint64_t since;
};

/* What queries need of a location's frames, small enough for all of them to stay in the cache. */
struct pt_location_brief {
    uint32_t innermost : 31; /* a function */
    uint32_t has_inlined : 1;
};

struct pt_profile {
    pthread_mutex_t lock;
    struct pt_profile_table tables[PT_TABLES];
    uint64_t revision;
    GHashTable *strings;       /* those in string_memory */
    GHashTable *loose_strings; /* owns those that came under bounds, and so may go again */
    GQueue unused_texts;       /* of struct pt_unused_texts */
    GStringChunk *string_memory;
    size_t string_bytes;

    GArray *pending_frames; /* of struct pt_frame: each image's "module+?" */
    GArray *location_briefs;
    GByteArray *truncated_contexts; /* 1 for each context below [truncated] */
    struct pt_formula *formulas[PT_MAX_METRICS];
    uint32_t samples_metric;   /* or PT_NONE */
    uint64_t read_metrics;     /* a bit for each event that is read at another's samples */
    uint64_t interval_metrics; /* those among them that a function gets only for whole intervals */
    uint64_t topdown_shares;
    struct pt_cell ever_seen[PT_MAX_METRICS]; /* the sums of all samples, whatever became of them */
    /* A derived metric holds only while all of its operands are sampled. */
    struct pt_overlap {
        uint64_t since;
        uint64_t until;
    } overlaps[PT_MAX_METRICS];
    uint64_t limited_formulas[PT_MAX_METRICS]; /* by operand: a bit for each that is so limited */

    struct pt_row_log logs[PT_LOGS];
    struct pt_path_cache *path_cache; /* which queries fill */
    uint64_t start;
    uint64_t end;

    bool bounded;
    struct pt_bounds bounds;
    struct pt_follower follower;
    struct pt_compacted_sizes compacted;
    uint64_t names_due; /* when to look for names that are no longer used; or 0 */
    uint32_t last_era;  /* of the locations that no other shares */
    struct pt_int_map kept_functions;
    struct pt_ended_rows ended;
    uint32_t overflow_location; /* these two are 0 until they are needed */
    uint32_t folded_location;
};

#define PT_ROW(profile, table, type, id) (&g_array_index((profile)->tables[table].rows, type, id))

#define PT_DEFINE_GETTER(name, type, table)                                                        \
    const struct type *name(const struct pt_profile *profile, uint32_t id)                         \
    {                                                                                              \
        return PT_ROW(profile, table, struct type, id);                                            \
    }

static inline struct pt_location_brief pt_location_brief(const struct pt_profile *profile,
                                                         uint32_t location)
{
    return g_array_index(profile->location_briefs, struct pt_location_brief, location);
}

static inline uint32_t pt_innermost_function(const struct pt_profile *profile, uint32_t context)
{
    uint32_t location = PT_ROW(profile, PT_TABLE_CONTEXTS, struct pt_context, context)->location;

    return pt_location_brief(profile, location).innermost;
}

static inline bool pt_function_has_flags(const struct pt_profile *profile, uint32_t function,
                                         uint32_t flags)
{
    return flags &&
           PT_ROW(profile, PT_TABLE_FUNCTIONS, struct pt_function, function)->flags & flags;
}

static inline uint32_t pt_filter_hidden_flags(const struct pt_filter *filter)
{
    return filter->hide_glue ? PT_FUNCTION_GLUE : 0;
}

/* The part of a filter's range that was observed. */
struct pt_stretch {
    uint64_t from;
    uint64_t length;
};

static inline struct pt_stretch pt_filter_stretch(const struct pt_filter *filter,
                                                  const struct pt_profile *profile)
{
    uint64_t from = MAX(filter->from, pt_profile_start(profile));
    uint64_t to = MIN(filter->to, pt_profile_end(profile));

    return (struct pt_stretch){from, to > from ? to - from : 0};
}

/* pt_cells_add_sample, for the loops that run per sample. */
static inline void pt_cells_add_sample_inline(struct pt_cell *cells,
                                              const struct pt_profile *profile,
                                              const struct pt_sample *sample)
{
    cells[sample->metric].sum += sample->value;
    cells[sample->metric].samples += sample->count;
    if (sample->metric == 0 && profile->samples_metric != PT_NONE) {
        cells[profile->samples_metric].sum += sample->count;
        cells[profile->samples_metric].samples += sample->count;
    }
    for (uint64_t rest = profile->limited_formulas[sample->metric]; rest; rest &= rest - 1) {
        const struct pt_overlap *overlap = &profile->overlaps[__builtin_ctzll(rest)];

        if (sample->time - MIN(sample->length, sample->time) < overlap->since ||
            sample->time > overlap->until)
            cells[__builtin_ctzll(rest)].samples += sample->count;
    }
}

/* In a loop of its own, the cache misses of a whole batch overlap. */
static inline void pt_innermost_functions(const struct pt_profile *profile,
                                          const struct pt_sample *samples, size_t count,
                                          uint32_t functions[PT_SCAN_BATCH])
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(
            PT_ROW(profile, PT_TABLE_CONTEXTS, struct pt_context, samples[i].context));
    for (size_t i = 0; i < count; i++)
        functions[i] = pt_innermost_function(profile, samples[i].context);
}

/* What @sample adds to @metric. */
static inline uint64_t pt_sample_contribution(const struct pt_profile *profile, uint32_t metric,
                                              const struct pt_sample *sample)
{
    if (metric == profile->samples_metric)
        return sample->metric == 0 ? sample->count : 0;
    return sample->metric == metric ? sample->value : 0;
}

/* The profile's own printable copy. Equal strings get equal pointers. */
const char *pt_profile_string(struct pt_profile *profile, const char *text);

/* Both compare rows as bytes, so padding must be zero and strings the profile's own. Past the
 * bounds, interning gives PT_NONE, or in the table of notes a note that says so. */
uint32_t pt_table_put(struct pt_profile *profile, enum pt_table table, uint32_t id,
                      const void *row);
uint32_t pt_table_intern(struct pt_profile *profile, enum pt_table table, const void *row,
                         size_t key_size);

void pt_table_mark_changed(struct pt_profile *profile, enum pt_table table, uint32_t id);

void pt_stacks_init(struct pt_profile *profile);
void pt_stacks_deinit(struct pt_profile *profile);
void pt_stacks_clear_contexts(struct pt_profile *profile); /* but for the two fixed ones */

/* Merges the folded rows and those of the first @old_blocks. Rows with one hash become one. */
void pt_profile_merge_rows(struct pt_profile *profile, enum pt_log log, uint32_t old_blocks);
uint64_t pt_profile_merge_hash(const struct pt_profile *profile, enum pt_log log,
                               const struct pt_sample *row);

#define PT_TOO_MANY "[too many]"
#define PT_TOO_MANY_NAMES "to bound memory, further new names are shown as " PT_TOO_MANY
#define PT_STRING_OVERHEAD 32 /* its share of the table of strings */

bool pt_bounds_table_is_full(const struct pt_profile *profile, enum pt_table table);
bool pt_bounds_text_is_full(const struct pt_profile *profile);
/* These two intern whatever the bounds say. */
uint32_t pt_bounds_note(struct pt_profile *profile, const char *text);
uint32_t pt_bounds_marker(struct pt_profile *profile, const char *name);

/* The same note, unless nobody looks at the profile. */
void pt_compaction_note(struct pt_profile *profile, const char *text);

/* A spare id of @table, which is then no longer spare; or PT_NONE. */
uint32_t pt_table_take_spare(struct pt_profile *profile, enum pt_table table);

/* After rows that were interned whole have become spare. */
void pt_table_reindex(struct pt_profile *profile, enum pt_table table);

/* Makes a released location spare. */
void pt_stacks_free_location(struct pt_profile *profile, uint32_t location);

void pt_compact_threads(struct pt_profile *profile);
struct pt_renumbering *pt_compact_contexts(struct pt_profile *profile);
uint32_t pt_count_merged_rows(const struct pt_profile *profile);

/* How many released locations make a compaction worth its while. */
static inline uint32_t pt_bounds_released_locations(const struct pt_bounds *bounds)
{
    return bounds->window ? bounds->contexts / 4 : bounds->names / 3;
}

/* Frees the released locations that no context has, and then unused code, functions and texts. */
void pt_compact_names(struct pt_profile *profile);
void pt_unused_texts_destroy(void *unused);

/* Keeps a quarter of them at most, and takes the others' lines. False if there are too few. */
bool pt_compact_accesses(struct pt_profile *profile);
