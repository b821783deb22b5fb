/* Where a JVM keeps what, from the tables that HotSpot exports for its own debugger. */
#pragma once

#include "agents/lib/memory.h"
#include "src/base/error.h"

#define PT_JVM_MAX_ROUTINES 256

/* A variable that holds the entry of a stub, such as "jbyte_arraycopy". */
struct pt_jvm_routine {
    char name[56];
    uint64_t variable;
};

/* Members are offsets within the struct that their group stands for, unless they say otherwise.
 * Those that a release lacks are 0. */
struct pt_jvm_layout {
    uint64_t version;              /* the feature release, such as 17 */
    bool split_blobs;              /* debug information lies outside the code cache, as in JDK 25 */
    bool has_handles;              /* threads and monitors refer to objects through them */
    uint32_t options;              /* of enum pt_jvm_option, once they have been read */
    const char *lacking_for_locks; /* the name of an entry that only locks need; or NULL */

    struct { /* addresses of variables */
        uint64_t low_bound, high_bound, heaps, call_stub_return, counters, object_class;
        uint64_t can_redefine, loaders, java_heap, flags, flag_count;
        uint64_t threads, object_base, object_shift, class_base, class_shift, mirror_offset;
    } statics;
    struct {
        uint64_t length, data;
    } array;
    struct {
        uint64_t memory, segment_map, log2_segment_size;
    } heap;
    struct {
        uint64_t low, high;
    } space;
    struct {
        uint64_t size_of, used;
    } block;
    struct {
        uint64_t name, size, frame_size, frame_complete, code, data;
        uint64_t relocation_size, mutable_data, mutable_size;
    } blob;
    struct {
        uint64_t size_of, method, compile_id, stubs, original_pc, deopt, deopt_method_handle;
        uint64_t metadata, scopes, points, dependencies, immutable_data, immutable_size;
    } nmethod;
    struct {
        uint64_t size_of, pc_offset, scope;
    } point;
    struct {
        uint64_t size_of, constant_part;
    } method;
    struct {
        uint64_t size_of, pool, words, flags, code_size, name, signature;
        uint64_t has_lines; /* a mask for the flags */
    } const_method;
    struct {
        uint64_t size_of, holder, source_file, tags, length;
    } pool;
    struct {
        uint64_t collections, is_collecting;
    } java_heap;
    struct {
        uint64_t size_of, name, value;
    } flag;
    struct {
        uint64_t name, loader, super, pool, fields, field_count, source_file, instance_size;
    } klass;
    struct {
        uint64_t older, object;
    } loader;
    struct {
        uint64_t length, body;
    } symbol;
    struct {
        uint64_t first, count;
    } counters;
    struct {
        uint64_t length, name, value;
    } counter;
    struct {
        uint64_t length, items;
    } thread_list;
    struct {
        uint64_t os_thread, stack_base, stack_size, platform_object, object, anchor;
        uint64_t pending_monitor, waiting_monitor, owner_id, lock_stack, next, state;
    } thread;
    struct {
        uint64_t name;
    } named_thread;
    struct {
        uint64_t id;
    } os_thread;
    struct {
        uint64_t sp, pc, frame_pointer;
    } anchor;
    struct {
        uint64_t top, first;
    } lock_stack;
    struct {
        uint64_t object, owner, stack_locker;
    } monitor;
    struct {
        uint64_t klass;
    } object;

    /* Addresses of variables that only libjvm.so's symbols lead to; 0 where those are stripped. */
    struct {
        uint64_t code_cycles, stubs, return_barrier, entry_return, other_threads, watcher;
    } symbols;
    struct { /* the same, of those that hold the offsets of Java fields */
        uint64_t continuation, tail, parent, size, sp, bottom, arguments, first_word;
    } chunk_offsets;

    struct pt_jvm_routine routines[PT_JVM_MAX_ROUTINES];
    uint32_t routine_count;
};

/* The address of a variable of libjvm.so, or 0. */
typedef uint64_t (*pt_jvm_find_symbol)(void *user, const char *name);

/* @find is given the memory's user. The error says why this JVM is unknown. */
struct pt_error *pt_jvm_layout_read(const struct pt_memory *memory, pt_jvm_find_symbol find,
                                    struct pt_jvm_layout *layout);

enum pt_jvm_option {
    PT_JVM_RECORDS_ALL = 1 << 0, /* -XX:+DebugNonSafepoints */
    PT_JVM_COMPRESSED_REFERENCES = 1 << 1,
    PT_JVM_COMPRESSED_CLASSES = 1 << 2,
    PT_JVM_COMPACT_HEADERS = 1 << 3,
    PT_JVM_SERIAL = 1 << 4,
    PT_JVM_PARALLEL = 1 << 5,
    PT_JVM_CMS = 1 << 6,
    PT_JVM_G1 = 1 << 7,
    PT_JVM_Z = 1 << 8,
    PT_JVM_SHENANDOAH = 1 << 9,
};

/* Those that are on. It takes a millisecond or two. */
uint32_t pt_jvm_read_options(const struct pt_memory *memory, const struct pt_jvm_layout *layout);

/* The text of the Symbol at @address, as valid UTF-8; or NULL. The caller frees it. */
char *pt_jvm_read_symbol(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                         uint64_t address);
