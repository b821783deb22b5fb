#include "agents/hotspot/layout.h"

#include <inttypes.h>

#define MAX_ENTRIES 8192
#define MAX_FLAGS 4096
#define MAX_SYMBOL 2048

struct table_reader {
    const struct pt_memory *memory;
    pt_jvm_find_symbol find;
    GHashTable *facts; /* "Type::field", "Type" or a constant's name, to a uint64_t */
};

enum releases {
    EVERY = 0,
    JDK_11 = 1,
    JDK_17 = 2,
    JDK_21 = 4,
    JDK_25 = 8,
    UP_TO_17 = JDK_11 | JDK_17,
    SINCE_21 = JDK_21 | JDK_25,
    SINCE_17 = JDK_17 | SINCE_21,
    JOINED = UP_TO_17 | JDK_21,
    SPLIT = JDK_25,
};

struct wish {
    size_t member;
    enum releases releases;
    const char *name;
    const char *later_name;
};

#define WISH(path, ...)                                                                            \
    {                                                                                              \
        .member = offsetof(struct pt_jvm_layout, path), __VA_ARGS__                                \
    }

static const struct wish wishes[] = {
    WISH(statics.low_bound, .name = "CodeCache::_low_bound"),
    WISH(statics.high_bound, .name = "CodeCache::_high_bound"),
    WISH(statics.heaps, .name = "CodeCache::_heaps"),
    WISH(statics.call_stub_return, .name = "StubRoutines::_call_stub_return_address"),
    WISH(statics.object_class, EVERY,
         "SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]",
         "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]"),
    WISH(statics.can_redefine, .name = "JvmtiExport::_can_hotswap_or_post_breakpoint"),
    WISH(statics.loaders, .name = "ClassLoaderDataGraph::_head"),
    WISH(statics.java_heap, .name = "Universe::_collectedHeap"),
    WISH(statics.flags, .name = "JVMFlag::flags"),
    WISH(statics.flag_count, .name = "JVMFlag::numFlags"),
    WISH(java_heap.collections, .name = "CollectedHeap::_total_collections"),
    WISH(flag.size_of, .name = "JVMFlag"),
    WISH(flag.name, .name = "JVMFlag::_name"),
    WISH(flag.value, .name = "JVMFlag::_addr"),
    WISH(array.length, EVERY, "GenericGrowableArray::_len", "GrowableArrayBase::_len"),
    WISH(array.data, .name = "GrowableArray<int>::_data"),
    WISH(heap.memory, .name = "CodeHeap::_memory"),
    WISH(heap.segment_map, .name = "CodeHeap::_segmap"),
    WISH(heap.log2_segment_size, .name = "CodeHeap::_log2_segment_size"),
    WISH(space.low, .name = "VirtualSpace::_low_boundary"),
    WISH(space.high, .name = "VirtualSpace::_high_boundary"),
    WISH(block.size_of, .name = "HeapBlock"),
    WISH(block.used, .name = "HeapBlock::Header::_used"),
    WISH(blob.name, .name = "CodeBlob::_name"),
    WISH(blob.size, .name = "CodeBlob::_size"),
    WISH(blob.frame_size, .name = "CodeBlob::_frame_size"),
    WISH(blob.frame_complete, .name = "CodeBlob::_frame_complete_offset"),
    WISH(blob.code, JOINED, "CodeBlob::_code_begin"),
    WISH(blob.code, SPLIT, "CodeBlob::_code_offset"),
    WISH(blob.data, .name = "CodeBlob::_data_offset"),
    WISH(blob.relocation_size, SPLIT, "CodeBlob::_relocation_size"),
    WISH(blob.mutable_data, SPLIT, "CodeBlob::_mutable_data"),
    WISH(blob.mutable_size, SPLIT, "CodeBlob::_mutable_data_size"),
    WISH(nmethod.size_of, .name = "nmethod"),
    WISH(nmethod.method, JOINED, "CompiledMethod::_method"),
    WISH(nmethod.method, SPLIT, "nmethod::_method"),
    WISH(nmethod.compile_id, .name = "nmethod::_compile_id"),
    WISH(nmethod.stubs, .name = "nmethod::_stub_offset"),
    WISH(nmethod.original_pc, .name = "nmethod::_orig_pc_offset"),
    WISH(nmethod.deopt, JOINED, "CompiledMethod::_deopt_handler_begin"),
    WISH(nmethod.deopt, SPLIT, "nmethod::_deopt_handler_offset"),
    WISH(nmethod.deopt_method_handle, JOINED, "CompiledMethod::_deopt_mh_handler_begin"),
    WISH(nmethod.deopt_method_handle, SPLIT, "nmethod::_deopt_mh_handler_offset"),
    WISH(nmethod.metadata, JOINED, "nmethod::_metadata_offset"),
    WISH(nmethod.scopes, JOINED, "CompiledMethod::_scopes_data_begin"),
    WISH(nmethod.scopes, SPLIT, "nmethod::_scopes_data_offset"),
    WISH(nmethod.points, .name = "nmethod::_scopes_pcs_offset"),
    WISH(nmethod.dependencies, JOINED, "nmethod::_dependencies_offset"),
    WISH(nmethod.immutable_data, SPLIT, "nmethod::_immutable_data"),
    WISH(nmethod.immutable_size, SPLIT, "nmethod::_immutable_data_size"),
    WISH(point.size_of, .name = "PcDesc"),
    WISH(point.pc_offset, .name = "PcDesc::_pc_offset"),
    WISH(point.scope, .name = "PcDesc::_scope_decode_offset"),
    WISH(method.size_of, .name = "Method"),
    WISH(method.constant_part, .name = "Method::_constMethod"),
    WISH(const_method.size_of, .name = "ConstMethod"),
    WISH(const_method.pool, .name = "ConstMethod::_constants"),
    WISH(const_method.words, .name = "ConstMethod::_constMethod_size"),
    WISH(const_method.flags, EVERY, "ConstMethod::_flags", "ConstMethod::_flags._flags"),
    WISH(const_method.code_size, .name = "ConstMethod::_code_size"),
    WISH(const_method.name, .name = "ConstMethod::_name_index"),
    WISH(const_method.signature, .name = "ConstMethod::_signature_index"),
    WISH(const_method.has_lines, EVERY, "ConstMethod::_has_linenumber_table",
         "ConstMethodFlags::_misc_has_linenumber_table"),
    WISH(pool.size_of, .name = "ConstantPool"),
    WISH(pool.holder, .name = "ConstantPool::_pool_holder"),
    WISH(pool.source_file, SINCE_17, "ConstantPool::_source_file_name_index"),
    WISH(klass.source_file, JDK_11, "InstanceKlass::_source_file_name_index"),
    WISH(pool.tags, .name = "ConstantPool::_tags"),
    WISH(pool.length, .name = "ConstantPool::_length"),
    WISH(klass.name, .name = "Klass::_name"),
    WISH(klass.loader, .name = "Klass::_class_loader_data"),
    WISH(loader.older, .name = "ClassLoaderData::_next"),
    WISH(symbol.length, .name = "Symbol::_length"),
    WISH(symbol.body, .name = "Symbol::_body"),
    WISH(statics.counters, .name = "PerfMemory::_prologue"),
    WISH(counters.first, .name = "PerfDataPrologue::entry_offset"),
    WISH(counters.count, .name = "PerfDataPrologue::num_entries"),
    WISH(counter.length, .name = "PerfDataEntry::entry_length"),
    WISH(counter.name, .name = "PerfDataEntry::name_offset"),
    WISH(counter.value, .name = "PerfDataEntry::data_offset"),
};

static const struct wish lock_wishes[] = {
    WISH(statics.threads, JDK_11, "Threads::_thread_list"),
    WISH(statics.threads, SINCE_17, "ThreadsSMRSupport::_java_thread_list"),
    WISH(statics.object_base, JDK_11, "Universe::_narrow_oop._base"),
    WISH(statics.object_shift, JDK_11, "Universe::_narrow_oop._shift"),
    WISH(statics.class_base, JDK_11, "Universe::_narrow_klass._base"),
    WISH(statics.class_shift, JDK_11, "Universe::_narrow_klass._shift"),
    WISH(statics.object_base, SINCE_17, "CompressedOops::_narrow_oop._base",
         "CompressedOops::_base"),
    WISH(statics.object_shift, SINCE_17, "CompressedOops::_narrow_oop._shift",
         "CompressedOops::_shift"),
    WISH(statics.class_base, SINCE_17, "CompressedKlassPointers::_narrow_klass._base",
         "CompressedKlassPointers::_base"),
    WISH(statics.class_shift, SINCE_17, "CompressedKlassPointers::_narrow_klass._shift",
         "CompressedKlassPointers::_shift"),
    WISH(statics.mirror_offset, .name = "java_lang_Class::_klass_offset"),
    WISH(java_heap.is_collecting, EVERY, "CollectedHeap::_is_gc_active",
         "CollectedHeap::_is_stw_gc_active"),
    WISH(loader.object, .name = "ClassLoaderData::_class_loader"),
    WISH(klass.super, .name = "Klass::_super"),
    WISH(klass.pool, .name = "InstanceKlass::_constants"),
    WISH(klass.fields, EVERY, "InstanceKlass::_fields", "InstanceKlass::_fieldinfo_stream"),
    WISH(klass.field_count, UP_TO_17, "InstanceKlass::_java_fields_count"),
    WISH(klass.instance_size, .name = "Klass::_layout_helper"),
    WISH(thread_list.length, SINCE_17, "ThreadsList::_length"),
    WISH(thread_list.items, SINCE_17, "ThreadsList::_threads"),
    WISH(thread.os_thread, EVERY, "JavaThread::_osthread", "Thread::_osthread"),
    WISH(thread.stack_base, .name = "JavaThread::_stack_base"),
    WISH(thread.stack_size, .name = "JavaThread::_stack_size"),
    WISH(thread.platform_object, .name = "JavaThread::_threadObj"),
    WISH(thread.object, SINCE_21, "JavaThread::_vthread"),
    WISH(thread.state, SINCE_21, "JavaThread::_thread_state"),
    WISH(thread.anchor, .name = "JavaThread::_anchor"),
    WISH(thread.pending_monitor, EVERY, "Thread::_current_pending_monitor",
         "JavaThread::_current_pending_monitor"),
    WISH(thread.waiting_monitor, EVERY, "Thread::_current_waiting_monitor",
         "JavaThread::_current_waiting_monitor"),
    WISH(thread.owner_id, JDK_25, "JavaThread::_monitor_owner_id"),
    WISH(thread.lock_stack, SINCE_21, "JavaThread::_lock_stack"),
    WISH(thread.next, JDK_11, "JavaThread::_next"),
    WISH(named_thread.name, .name = "NamedThread::_name"),
    WISH(os_thread.id, .name = "OSThread::_thread_id"),
    WISH(anchor.sp, .name = "JavaFrameAnchor::_last_Java_sp"),
    WISH(anchor.pc, .name = "JavaFrameAnchor::_last_Java_pc"),
    WISH(anchor.frame_pointer, .name = "JavaFrameAnchor::_last_Java_fp"),
    WISH(lock_stack.top, SINCE_21, "LockStack::_top"),
    WISH(lock_stack.first, SINCE_21, "LockStack::_base[0]"),
    WISH(monitor.object, .name = "ObjectMonitor::_object"),
    WISH(monitor.owner, .name = "ObjectMonitor::_owner"),
    WISH(monitor.stack_locker, JDK_25, "ObjectMonitor::_stack_locker"),
    WISH(object.klass, .name = "oopDesc::_metadata._klass"),
};

static uint64_t variable(const struct table_reader *reader, const char *name)
{
    return pt_memory_pointer(reader->memory, reader->find(reader->memory->user, name));
}

static uint64_t exported(const struct table_reader *reader, const char *prefix, const char *rest)
{
    g_autofree char *name = g_strconcat("gHotSpotVM", prefix, rest, NULL);

    return variable(reader, name);
}

/* The tables have one shape: an entry has a name or two, and a value. */
struct vm_table {
    uint64_t start, stride;
    uint64_t name, value; /* offsets in an entry */
    size_t value_size;
    bool has_fields;
    uint64_t field_name, is_static, address;
};

static bool read_entry(const struct table_reader *reader, const struct vm_table *table,
                       uint64_t address)
{
    struct pt_memory_struct entry;
    struct pt_memory_text name;
    struct pt_memory_text field;

    if (!pt_memory_read_struct(reader->memory, address, table->stride, &entry) ||
        !pt_memory_read_text(reader->memory, pt_memory_field(&entry, table->name, 8), &name))
        return false;
    if (table->has_fields &&
        !pt_memory_read_text(reader->memory, pt_memory_field(&entry, table->field_name, 8), &field))
        return false;

    bool is_static = table->has_fields && pt_memory_field(&entry, table->is_static, 4);
    uint64_t value =
        pt_memory_field(&entry, is_static ? table->address : table->value, table->value_size);
    g_hash_table_insert(reader->facts,
                        g_strjoin("::", name.text, table->has_fields ? field.text : NULL, NULL),
                        g_memdup2(&value, sizeof(value)));
    return true;
}

static void read_table(const struct table_reader *reader, const char *symbol, const char *kind,
                       const char *name, const char *value, size_t value_size)
{
    g_autofree char *entry = g_strconcat(kind, "Entry", NULL);
    struct vm_table table = {.start = variable(reader, symbol),
                             .stride = exported(reader, entry, "ArrayStride"),
                             .name = exported(reader, entry, name),
                             .value = exported(reader, entry, value),
                             .value_size = value_size,
                             .has_fields = g_str_equal(kind, "Struct")};

    if (table.has_fields) {
        table.field_name = exported(reader, entry, "FieldNameOffset");
        table.is_static = exported(reader, entry, "IsStaticOffset");
        table.address = exported(reader, entry, "AddressOffset");
    }
    for (uint64_t i = 0; table.start && i < MAX_ENTRIES; i++) {
        if (!read_entry(reader, &table, table.start + i * table.stride))
            break;
    }
}

/* The tables tell neither the encodings nor the shapes of frames, so releases are listed. */
static enum releases release_of(uint64_t version)
{
    switch (version) {
    case 11:
        return JDK_11;
    case 17:
        return JDK_17;
    case 21:
        return JDK_21;
    case 25:
        return JDK_25;
    default:
        return 0;
    }
}

/* Gives the name of the first that the tables lack, or NULL. */
static const char *grant(GHashTable *facts, const struct wish *list, size_t count,
                         struct pt_jvm_layout *layout)
{
    enum releases release = release_of(layout->version);

    for (const struct wish *wish = list; wish < list + count; wish++) {
        if (wish->releases != EVERY && !(wish->releases & release))
            continue;

        const uint64_t *value = g_hash_table_lookup(facts, wish->name);
        if (!value && wish->later_name)
            value = g_hash_table_lookup(facts, wish->later_name);
        if (!value)
            return wish->name;
        G_STRUCT_MEMBER(uint64_t, layout, wish->member) = *value;
    }
    return NULL;
}

static struct pt_error *grant_wishes(GHashTable *facts, struct pt_jvm_layout *layout)
{
    const char *lacking = grant(facts, wishes, G_N_ELEMENTS(wishes), layout);

    if (lacking)
        return pt_error_create("its tables lack %s", lacking);
    layout->lacking_for_locks = grant(facts, lock_wishes, G_N_ELEMENTS(lock_wishes), layout);

    uint64_t last_field = MAX(layout->point.pc_offset, layout->point.scope);
    if (layout->point.size_of < 4 || last_field > layout->point.size_of - 4 ||
        layout->block.size_of > 64)
        return pt_error_create("its tables contradict themselves");
    return NULL;
}

static void note_routine(void *key, void *value, void *user)
{
    static const char prefix[] = "StubRoutines::_";
    struct pt_jvm_layout *layout = user;

    if (!g_str_has_prefix(key, prefix) || layout->routine_count == PT_JVM_MAX_ROUTINES)
        return;

    struct pt_jvm_routine *routine = &layout->routines[layout->routine_count++];
    g_strlcpy(routine->name, (char *)key + strlen(prefix), sizeof(routine->name));
    routine->variable = *(uint64_t *)value;
}

static void find_symbols(const struct table_reader *reader, struct pt_jvm_layout *layout)
{
    void *user = reader->memory->user;
    bool is_late = release_of(layout->version) & SINCE_21;

    layout->symbols.stubs = reader->find(user, "_ZN12StubCodeDesc5_listE");
    if (!layout->symbols.stubs)
        return;
    layout->symbols.code_cycles = reader->find(user, is_late ? "_ZN9CodeCache9_gc_epochE"
                                                             : "_ZN14NMethodSweeper11_traversalsE");
    layout->symbols.other_threads = reader->find(user, "_ZN13NonJavaThread9_the_listE");
    layout->symbols.watcher = reader->find(user, "_ZN13WatcherThread15_watcher_threadE");
    if (!is_late)
        return;
    layout->symbols.return_barrier = reader->find(user, "_ZN12StubRoutines19_cont_returnBarrierE");
    layout->symbols.entry_return = reader->find(user, "_ZN17ContinuationEntry10_return_pcE");
    layout->chunk_offsets = (typeof(layout->chunk_offsets)){
        .continuation = reader->find(user, "_ZN23java_lang_VirtualThread20_continuation_offsetE"),
        .tail = reader->find(user, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE"),
        .parent = reader->find(user, "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE"),
        .size = reader->find(user, "_ZN26jdk_internal_vm_StackChunk12_size_offsetE"),
        .sp = reader->find(user, "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE"),
        .bottom = reader->find(user, "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE"),
        .arguments = reader->find(user, "_ZN26jdk_internal_vm_StackChunk15_argsize_offsetE"),
        .first_word = reader->find(user, "_ZN23InstanceStackChunkKlass16_offset_of_stackE"),
    };
}

struct pt_error *pt_jvm_layout_read(const struct pt_memory *memory, pt_jvm_find_symbol find,
                                    struct pt_jvm_layout *layout)
{
    g_autoptr(GHashTable) facts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct table_reader reader = {memory, find, facts};

    /* The table for other compilers is optional, and names more stubs. */
    read_table(&reader, "jvmciHotSpotVMStructs", "Struct", "TypeNameOffset", "OffsetOffset", 8);
    read_table(&reader, "gHotSpotVMStructs", "Struct", "TypeNameOffset", "OffsetOffset", 8);
    read_table(&reader, "gHotSpotVMTypes", "Type", "TypeNameOffset", "SizeOffset", 8);
    read_table(&reader, "gHotSpotVMIntConstants", "IntConstant", "NameOffset", "ValueOffset", 4);

    const uint64_t *version = g_hash_table_lookup(facts, "Abstract_VM_Version::_vm_major_version");
    if (!version)
        return pt_error_create("it does not export HotSpot's tables");

    *layout = (struct pt_jvm_layout){.version = pt_memory_number(memory, *version, 4)};
    if (!release_of(layout->version))
        return pt_error_create("it is HotSpot %" PRIu64 ", not 11, 17, 21 or 25", layout->version);
    layout->split_blobs = layout->version == 25;
    layout->has_handles = layout->version != 11;
    find_symbols(&reader, layout);
    g_hash_table_foreach(facts, note_routine, layout);
    return grant_wishes(facts, layout);
}

uint32_t pt_jvm_read_options(const struct pt_memory *memory, const struct pt_jvm_layout *layout)
{
    static const char *const names[] = {
        /* in the order of their bits */
        "DebugNonSafepoints",      "UseCompressedOops", "UseCompressedClassPointers",
        "UseCompactObjectHeaders", "UseSerialGC",       "UseParallelGC",
        "UseConcMarkSweepGC",      "UseG1GC",           "UseZGC",
        "UseShenandoahGC"};
    uint64_t flag = pt_memory_pointer(memory, layout->statics.flags);
    uint64_t count = pt_memory_pointer(memory, layout->statics.flag_count);
    struct pt_memory_cache flags = {.source = memory};
    uint32_t options = 0;

    for (uint64_t i = 0; i < MIN(count, MAX_FLAGS); i++, flag += layout->flag.size_of) {
        struct pt_memory_text text;
        uint64_t name;

        if (!pt_memory_cache_read(&flags, flag + layout->flag.name, &name, sizeof(name)) ||
            !pt_memory_read_text(memory, name, &text))
            continue;
        for (unsigned bit = 0; bit < G_N_ELEMENTS(names); bit++) {
            if (g_str_equal(text.text, names[bit]) &&
                pt_memory_number(memory, pt_memory_pointer(memory, flag + layout->flag.value), 1))
                options |= 1U << bit;
        }
    }
    return options;
}

char *pt_jvm_read_symbol(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                         uint64_t address)
{
    size_t length = pt_memory_number(memory, address + layout->symbol.length, 2);
    char text[MAX_SYMBOL];

    length = MIN(length, sizeof(text));
    if (!length || !pt_memory_read(memory, address + layout->symbol.body, text, length) ||
        memchr(text, 0, length))
        return NULL;
    return g_utf8_make_valid(text, (gssize)length);
}
