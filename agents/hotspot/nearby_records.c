#include "agents/hotspot/nearby_records.h"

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
    uint64_t time;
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

static bool fetch(struct record_search *search, uint64_t pc, struct pt_x86_instruction *instruction)
{
    return pc < search->blob->stubs && pt_x86_code_at(&search->blob->instructions, pc, instruction);
}

static uint32_t scope_at(const struct record_search *search, uint64_t pc)
{
    return pt_jvm_blob_scope_at(search->blob, &search->jvm->layout, pc);
}

/* Java code makes every recorded call by a 32-bit distance, or through r10. */
static bool follows_call(const struct record_search *search, uint64_t pc)
{
    size_t offset = pc - search->blob->code;
    const uint8_t *code = search->blob->text.data + offset;

    return offset >= 5 &&
           (pt_x86_call_target(code, pc) || memcmp(code - 3, "\x41\xff\xd2", 3) == 0);
}

/* No code follows such a call but that of some other trap. */
static bool never_returns(const struct record_search *search, uint64_t target)
{
    const struct pt_jvm_blob *callee =
        target >= search->jvm->low_bound && target < search->jvm->high_bound
            ? pt_jvm_code_cache_find(search->jvm->code_cache, target, search->time)
            : NULL;

    return callee && (callee->kind == PT_JVM_DEOPTIMISER || strstr(callee->name.text, "throw"));
}

static bool returns_to(struct record_search *search, uint64_t pc)
{
    const uint8_t *end = search->blob->text.data + (pc - search->blob->code);

    return !never_returns(search, pt_x86_call_target(end, pc));
}

/* A check is a branch to a trap, whose record is for the place of the branch. 0 for others. */
static uint32_t scope_of_check(struct record_search *search, uint64_t pc)
{
    struct pt_x86_instruction next;

    for (unsigned step = 0; step < STEPS_TO_TRAP && fetch(search, pc, &next); step++) {
        pc += next.length;
        if (next.action == PT_X86_CALL)
            return never_returns(search, next.number) ? scope_at(search, pc) : 0;
        if (next.action > PT_X86_CALL)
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
                 const struct pt_x86_instruction *next)
{
    uint32_t scope;

    way->pc += next->length;
    switch (next->action) {
    case PT_X86_CALL:
        scope = scope_at(search, way->pc);
        return !scope || meet(search, way,
                              (struct pt_jvm_record){scope, !never_returns(search, next->number)});
    case PT_X86_BRANCH:
        scope = scope_of_check(search, next->number);
        if (scope)
            return meet(search, way, (struct pt_jvm_record){scope, false});
        add_way(search, next->number, way->last);
        return true;
    case PT_X86_JUMP:
        add_way(search, next->number, way->last);
        return false;
    case PT_X86_RETURN:
        meet(search, way, (struct pt_jvm_record){0});
        return false;
    default:
        return next->action < PT_X86_CALL;
    }
}

static void follow(struct record_search *search, struct way way)
{
    struct pt_x86_instruction next;

    do {
        uint32_t scope = follows_call(search, way.pc) ? 0 : scope_at(search, way.pc);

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

struct pt_jvm_neighbours pt_jvm_records_after(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                              uint64_t pc, uint64_t time)
{
    struct record_search search = {jvm, blob, .time = time};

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
                                               uint64_t pc, uint64_t time)
{
    struct record_search search = {jvm, blob, time, .goal = pc};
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
