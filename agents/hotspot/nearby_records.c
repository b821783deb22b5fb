#include "agents/hotspot/nearby_records.h"

#include "agents/hotspot/machine.h"

#define MAX_STEPS 1024
#define MAX_WAYS 64
#define STEPS_TO_TRAP 32
#define RECORDS_BEHIND 3
#define RECORDS_AHEAD 3 /* a loop's end lies behind its start */

/* A way through the code that is yet to be followed. */
struct way {
    uint64_t pc;
    struct pt_jvm_record last;
};

struct record_search {
    struct pt_jvm *jvm;
    struct pt_jvm_blob *blob;
    struct pt_jvm_text text;
    uint64_t goal; /* or 0, to look for the first records */
    struct way ways[MAX_WAYS];
    uint32_t way_count, steps;
    struct pt_jvm_neighbours found;
};

static void add_found(struct record_search *search, struct pt_jvm_record record)
{
    struct pt_jvm_neighbours *found = &search->found;

    for (uint32_t i = 0; i < found->count; i++) {
        if (found->records[i].scope == record.scope)
            return;
    }
    if (found->count < PT_JVM_MAX_NEIGHBOURS)
        found->records[found->count++] = record;
}

static void add_way(struct record_search *search, uint64_t pc, struct pt_jvm_record last)
{
    for (uint32_t i = 0; i < search->way_count; i++) {
        if (search->ways[i].pc == pc && search->ways[i].last.scope == last.scope)
            return;
    }
    if (search->way_count < MAX_WAYS && pc >= search->blob->code && pc < search->blob->stubs)
        search->ways[search->way_count++] = (struct way){pc, last};
}

static bool fetch(struct record_search *search, uint64_t pc, struct pt_jvm_instruction *instruction)
{
    if (pc >= search->blob->stubs || !pt_jvm_blob_has_code(search->blob, pc))
        return false;
    *instruction = pt_jvm_decode(&search->text, pc);
    return instruction->length;
}

static uint32_t scope_at(const struct record_search *search, uint64_t pc)
{
    return pt_jvm_blob_scope_at(search->blob, &search->jvm->layout, pc);
}

static bool follows_call(const struct record_search *search, uint64_t pc)
{
    return pt_jvm_follows_call(&search->text, pc, &(uint64_t){0});
}

/* No code follows a call that does not return but that of some other trap. */
static bool returns_to(struct record_search *search, uint64_t pc)
{
    const struct pt_jvm *jvm = search->jvm;
    uint64_t target;

    pt_jvm_follows_call(&search->text, pc, &target);
    return target < jvm->low_bound || target >= jvm->high_bound ||
           !pt_jvm_code_cache_never_returns(jvm->code_cache, target);
}

/* A check is a branch to a trap, whose record is for the place of the branch. 0 for others. */
static uint32_t scope_of_check(struct record_search *search, uint64_t pc)
{
    struct pt_jvm_instruction next;

    for (unsigned step = 0; step < STEPS_TO_TRAP && fetch(search, pc, &next); step++) {
        pc += next.length;
        if (next.flow == PT_JVM_CALL)
            return returns_to(search, pc) ? 0 : scope_at(search, pc);
        if (next.flow != PT_JVM_ONWARDS)
            break;
    }
    return 0;
}

/* False if the way ends at this record. */
static bool meet(struct record_search *search, struct way *way, struct pt_jvm_record record)
{
    if (!search->goal)
        add_found(search, record);
    way->last = record;
    return search->goal && !record.is_call;
}

/* False if the way ends with this instruction. */
static bool pass(struct record_search *search, struct way *way,
                 const struct pt_jvm_instruction *next)
{
    uint32_t scope;

    way->pc += next->length;
    switch (next->flow) {
    case PT_JVM_CALL:
        scope = scope_at(search, way->pc);
        return !scope ||
               meet(search, way, (struct pt_jvm_record){scope, returns_to(search, way->pc)});
    case PT_JVM_BRANCH:
        scope = scope_of_check(search, next->target);
        if (scope)
            return meet(search, way, (struct pt_jvm_record){scope, false});
        add_way(search, next->target, way->last);
        return true;
    case PT_JVM_JUMP:
        add_way(search, next->target, way->last);
        return false;
    case PT_JVM_RETURN:
        meet(search, way, (struct pt_jvm_record){0});
        return false;
    default:
        return next->flow == PT_JVM_ONWARDS;
    }
}

static void follow(struct record_search *search, struct way way)
{
    struct pt_jvm_instruction next;
    uint64_t record_at = 0; /* the first that may lie ahead */

    do {
        if (way.pc > record_at)
            record_at = pt_jvm_blob_record_near(search->blob, &search->jvm->layout, way.pc - 1, 0)
                            ?: UINT64_MAX;

        uint32_t scope =
            way.pc != record_at || follows_call(search, way.pc) ? 0 : scope_at(search, way.pc);
        if (scope && !meet(search, &way, (struct pt_jvm_record){scope, false}))
            return;
        if (way.pc == search->goal) {
            add_found(search, way.last);
            return;
        }
    } while (search->steps++ < MAX_STEPS && fetch(search, way.pc, &next) &&
             pass(search, &way, &next));
}

static void follow_all(struct record_search *search, uint64_t pc, struct pt_jvm_record last)
{
    uint32_t first = search->way_count;

    add_way(search, pc, last);
    for (uint32_t i = first; i < search->way_count; i++)
        follow(search, search->ways[i]);
}

static struct pt_jvm_text text_of(const struct pt_jvm_blob *blob)
{
    return (struct pt_jvm_text){blob->text.data, blob->code, blob->text.size};
}

struct pt_jvm_neighbours pt_jvm_records_after(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                              uint64_t pc)
{
    struct record_search search = {jvm, blob, .text = text_of(blob)};

    follow_all(&search, pc, (struct pt_jvm_record){0});
    return search.found;
}

static void start_at_record(struct record_search *search, uint64_t pc)
{
    struct pt_jvm_record record = {scope_at(search, pc), follows_call(search, pc)};

    if (record.scope && (!record.is_call || returns_to(search, pc)))
        follow_all(search, pc, record);
}

/* Nothing says what jumps to an instruction, so the ways start from the records near it. */
struct pt_jvm_neighbours pt_jvm_records_before(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                               uint64_t pc)
{
    struct record_search search = {jvm, blob, text_of(blob), .goal = pc};
    uint64_t start = 1;

    for (int distance = -1; start && !search.found.count && distance >= -RECORDS_BEHIND;
         distance--) {
        start = pt_jvm_blob_record_near(blob, &jvm->layout, pc, distance);
        if (start)
            start_at_record(&search, start);
        else
            follow_all(&search, blob->code, (struct pt_jvm_record){0});
    }
    search.steps = search.way_count = 0;
    for (int distance = 0; distance < RECORDS_AHEAD; distance++) {
        start = pt_jvm_blob_record_near(blob, &jvm->layout, pc, distance);
        if (start)
            start_at_record(&search, start);
    }
    return search.found;
}
