/* V8 exports no count of its full collections. But each writes the two lowest bits of its number
 * into every live array of property descriptors, and one that marks in steps keeps a flag in the
 * header of each page until it ends. So this follows the array of a prototype that lasts. */
#include "agents/node/collections.h"

#include "src/base/clock.h"

#define MAP_PROTOTYPE 24
#define MAP_DESCRIPTORS 40
#define DESCRIPTORS_HEAD 8 /* two counts of 16 bits, and then the collector's state */
#define NUMBER_MASK 3
#define PAGE_SIZE (UINT64_C(256) << 10)
#define LONGEST_CHAIN 16
#define MOST_WITNESSES 256
#define SHORTEST_PERIOD (75 * PT_MILLISECOND)
#define LONGEST_GAP (250 * PT_MILLISECOND) /* between looks; a longer one may hide four */
#define FREQUENT_CHANGES 4 /* among the last 8 periods; one collection makes up to 3 */

struct marks {
    uint64_t descriptors;
    uint64_t page_header[2];
    uint64_t state; /* 0 until the first full collection */
};

/* Each thread that runs JavaScript has its own heap. */
struct pt_v8_witness {
    uint32_t tid;
    uint64_t prototype;
    struct marks marks;
    uint64_t chosen_at, looked_at, changed_at, period_start;
    uint64_t gap_end; /* the first look after the latest long gap */
    uint8_t history;  /* a bit for each of the last periods that saw a change */
};

static uint64_t map_field(struct pt_v8 *v8, uint64_t object, uint64_t offset)
{
    return pt_v8_field(&v8->heap, pt_v8_field(&v8->heap, object, 0), offset);
}

/* An empty array is a constant, which is never marked. */
static bool read_marks(struct pt_v8 *v8, uint64_t object, struct marks *marks)
{
    uint64_t descriptors = map_field(v8, object, MAP_DESCRIPTORS);
    uint64_t head = pt_v8_field(&v8->heap, descriptors, DESCRIPTORS_HEAD);

    *marks = (struct marks){descriptors, .state = head >> 32 & UINT16_MAX};
    return (uint16_t)head && pt_memory_read(&v8->heap.memory, descriptors & -PAGE_SIZE,
                                            marks->page_header, sizeof(marks->page_header));
}

static void note_change(struct pt_v8_witness *witness)
{
    witness->changed_at = pt_now();
    witness->history |= 1;
}

/* False if the prototype has gone, or the whole heap. */
static bool look(struct pt_v8 *v8, struct pt_v8_witness *witness)
{
    uint64_t time = pt_now();
    struct marks now;

    if (time > witness->looked_at + LONGEST_GAP)
        witness->gap_end = time;
    witness->looked_at = time;
    if (!read_marks(v8, witness->prototype, &now)) {
        witness->prototype = 0;
        return false;
    }
    if (memcmp(&now, &witness->marks, sizeof(now)) != 0)
        note_change(witness);
    witness->marks = now;
    return true;
}

static struct pt_v8_witness *witness_at(const struct pt_v8 *v8, uint32_t index)
{
    return &g_array_index(v8->witnesses, struct pt_v8_witness, index);
}

static struct pt_v8_witness *own_witness(const struct pt_v8 *v8)
{
    for (uint32_t i = 0; v8->witnesses && i < v8->witnesses->len; i++) {
        if (witness_at(v8, i)->tid == v8->tid)
            return witness_at(v8, i);
    }
    return NULL;
}

/* Usually Object.prototype. */
static bool choose(struct pt_v8 *v8, uint64_t object, struct pt_v8_witness *chosen)
{
    struct marks marks;

    *chosen = (struct pt_v8_witness){v8->tid, .chosen_at = pt_now()};
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        uint64_t prototype = map_field(v8, object, MAP_PROTOTYPE);

        /* The chain ends at null, which is its own prototype. */
        if (prototype == object || !pt_v8_is_pointer(prototype))
            break;
        object = prototype;
        if (read_marks(v8, object, &marks)) {
            chosen->prototype = object;
            chosen->marks = marks;
        }
    }
    return chosen->prototype;
}

/* A prototype dies with its context, and then shows nothing, so each batch chooses anew. */
static void watch(struct pt_v8 *v8, uint64_t closure)
{
    struct pt_v8_witness *witness = own_witness(v8);
    struct pt_v8_witness chosen;

    if ((witness && witness->prototype && witness->chosen_at >= v8->time) ||
        !choose(v8, closure, &chosen))
        return;
    if (!witness) {
        v8->witnesses = v8->witnesses ?: g_array_new(false, false, sizeof(chosen));
        if (v8->witnesses->len == MOST_WITNESSES)
            g_array_remove_index(v8->witnesses, 0);
        chosen.history = chosen.marks.state != 0;
        g_array_append_val(v8->witnesses, chosen);
        return;
    }
    if (!look(v8, witness) || (witness->marks.state ^ chosen.marks.state) & NUMBER_MASK)
        note_change(witness);
    witness->prototype = chosen.prototype;
    witness->marks = chosen.marks;
    witness->chosen_at = chosen.chosen_at;
}

bool pt_v8_watch_heap(struct pt_v8 *v8, uint64_t closure, uint64_t shared)
{
    if (pt_v8_address(pt_v8_field(&v8->heap, closure, v8->heap.layout.at.closure_shared)) !=
        pt_v8_address(shared))
        return false;
    watch(v8, closure);
    return true;
}

void pt_v8_look_for_collections(struct pt_v8 *v8)
{
    for (uint32_t i = 0; v8->witnesses && i < v8->witnesses->len; i++) {
        struct pt_v8_witness *witness = witness_at(v8, i);

        look(v8, witness);
        if (witness->looked_at > witness->period_start + SHORTEST_PERIOD) {
            witness->period_start = witness->looked_at;
            witness->history <<= 1;
        }
    }
}

enum pt_v8_calm pt_v8_calm_until(struct pt_v8 *v8, uint64_t time)
{
    struct pt_v8_witness *witness = own_witness(v8);

    if (!witness)
        return PT_V8_UNSETTLED;
    if ((witness->looked_at < time && !look(v8, witness)) || v8->time < witness->changed_at ||
        __builtin_popcount(witness->history) >= FREQUENT_CHANGES)
        return PT_V8_COLLECTED;
    return witness->history ? PT_V8_UNSETTLED : PT_V8_CALM;
}

bool pt_v8_may_have_collected(struct pt_v8 *v8, uint64_t time)
{
    struct pt_v8_witness *witness = own_witness(v8);

    if (witness && witness->looked_at < v8->time)
        look(v8, witness);
    return !witness || !witness->prototype || witness->changed_at > time || witness->gap_end > time;
}

bool pt_v8_was_calm_since(struct pt_v8 *v8, uint64_t time)
{
    return !pt_v8_may_have_collected(v8, time) &&
           __builtin_popcount(own_witness(v8)->history) < FREQUENT_CHANGES;
}

bool pt_v8_has_collected_since(struct pt_v8 *v8, uint64_t time)
{
    struct pt_v8_witness *witness = own_witness(v8);

    if (witness)
        look(v8, witness);
    return witness && witness->changed_at > time;
}
