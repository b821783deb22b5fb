/* The frames of a flame graph that are wide enough to draw, of one profile or of two. */
#pragma once

#include "src/base/int_map.h"
#include "src/profile/tree.h"
#include "src/report/matching.h"
#include "src/report/names.h"

struct pt_flame_frame {
    const char *name; /* these two are borrowed */
    const char *module;
    enum pt_code_kind kind;
    uint32_t parent;                /* a smaller index, except for the root */
    struct pt_cell cells[PT_SIDES]; /* with its callees. A lone profile is PT_AFTER */
    double squares[PT_SIDES];       /* as in struct pt_match */
    bool has_moved;                 /* by more than noise */
};

struct pt_flame {
    GArray *frames;
    struct pt_int_map children; /* by parent and key */
    bool compares;
    bool omits; /* frames that are too narrow */
    enum pt_unit unit;
};

/* One call tree to draw. All is borrowed. */
struct pt_flame_source {
    const struct pt_profile *profile;
    const struct pt_tree *tree;
    const struct pt_cell *totals; /* by node */
    const double *squares;        /* likewise; or NULL */
    const uint32_t *keys;         /* by function: what makes two the same; NULL for their ids */
    char *const *labels;          /* by key */
    uint32_t base;                /* the frame of its root */
    uint64_t least;               /* total of a node that gets a frame */
};

typedef struct pt_flame pt_flame;

struct pt_flame *pt_flame_create(void); /* has only the root */
void pt_flame_destroy(struct pt_flame *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_flame, pt_flame_destroy)

static inline struct pt_flame_frame *pt_flame_at(const struct pt_flame *flame, uint32_t index)
{
    return &g_array_index(flame->frames, struct pt_flame_frame, index);
}

/* Each node's total of @metric, over the stacks through the @chosen functions, or all if that is
 * NULL. The caller frees it. */
struct pt_cell *pt_flame_totals(const struct pt_tree *tree, uint32_t metric, const bool *chosen);

/* The least total that keeps the picture's size within bounds. */
uint64_t pt_flame_least(const struct pt_tree *tree, const struct pt_cell *totals);

/* The first makes frames, and the second gives them their values. A frame that only one of two
 * sources is wide enough for needs the values of both, so both are placed before either is weighed.
 */
void pt_flame_place(struct pt_flame *flame, const struct pt_flame_source *source);
void pt_flame_weigh(struct pt_flame *flame, const struct pt_flame_source *source, int side);

/* Writes an svg element. @details is a longer text, for its description. */
void pt_flame_write_svg(const struct pt_flame *flame, const char *title, const char *subtitle,
                        const char *details, FILE *out);

/* Writes @text so that it stays text in XML and HTML, also in an attribute. */
void pt_markup_write(const char *text, FILE *out);
