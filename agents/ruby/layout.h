/* Where one version of CRuby keeps what we read. layouts/generate has a compiler evaluate each
 * expression below against that version's own headers, with the macros of layouts/versions.h;
 * nothing else ever expands them. A field that a version does not have is 0. */
#pragma once

#define PT_RUBY_LAYOUT_FIELDS(X)                                                                   \
    X(vm_ractors, offsetof(rb_vm_t, ractor.set))                                                   \
    X(vm_main_ractor, offsetof(rb_vm_t, ractor.main_ractor))                                       \
    X(vm_main_thread, offsetof(rb_vm_t, ractor.main_thread))                                       \
    X(vm_lock_owner, offsetof(rb_vm_t, ractor.sync.lock_owner))                                    \
    X(vm_shapes, WITH_SHAPES(offsetof(rb_vm_t, shape_list)))                                       \
    X(ractor_link, offsetof(rb_ractor_t, vmlr_node))                                               \
    X(ractor_threads, offsetof(rb_ractor_t, threads.set))                                          \
    X(ractor_running, offsetof(rb_ractor_t, threads.running_ec))                                   \
    X(ractor_main_thread, offsetof(rb_ractor_t, threads.main))                                     \
    X(ractor_group, offsetof(rb_ractor_t, thgroup_default))                                        \
    X(ractor_gvl_owner, offsetof(rb_ractor_t, GVL_OWNER))                                          \
    X(thread_link, offsetof(rb_thread_t, lt_node))                                                 \
    X(thread_ractor, offsetof(rb_thread_t, ractor))                                                \
    X(thread_vm, offsetof(rb_thread_t, vm))                                                        \
    X(thread_fiber, offsetof(rb_thread_t, ec))                                                     \
    X(thread_native, SINCE_3_2(offsetof(rb_thread_t, nt)))                                         \
    X(thread_tid, THREAD_TID)                                                                      \
    X(thread_queue_link, offsetof(rb_thread_t, QUEUE_LINK))                                        \
    X(queue_link_is_shared, VERSION < 303)                                                         \
    X(thread_flags, offsetof(rb_thread_t, priority) - 1)                                           \
    X(flag_dedicated, SINCE_3_3(4))                                                                \
    X(thread_group, offsetof(rb_thread_t, thgroup))                                                \
    X(thread_interrupter, offsetof(rb_thread_t, unblock.func))                                     \
    X(thread_wanted_mutex, offsetof(rb_thread_t, locking_mutex))                                   \
    X(thread_name, offsetof(rb_thread_t, name))                                                    \
    X(fiber_object, offsetof(rb_execution_context_t, fiber_ptr))                                   \
    X(fiber_serial, FIBER_SERIAL)                                                                  \
    X(fiber_stack, offsetof(rb_execution_context_t, vm_stack))                                     \
    X(fiber_stack_words, offsetof(rb_execution_context_t, vm_stack_size))                          \
    X(fiber_frame, offsetof(rb_execution_context_t, cfp))                                          \
    X(fiber_thread, offsetof(rb_execution_context_t, thread_ptr))                                  \
    X(fiber_native_base, offsetof(rb_execution_context_t, machine.stack_start))                    \
    X(fiber_native_size, offsetof(rb_execution_context_t, machine.stack_maxsize))                  \
    X(frame_size, sizeof(rb_control_frame_t))                                                      \
    X(frame_pc, offsetof(rb_control_frame_t, pc))                                                  \
    X(frame_sp, offsetof(rb_control_frame_t, sp))                                                  \
    X(frame_iseq, offsetof(rb_control_frame_t, iseq))                                              \
    X(frame_scope, offsetof(rb_control_frame_t, ep))                                               \
    X(frame_jit_return, offsetof(rb_control_frame_t, jit_return))                                  \
    X(magic_mask, VM_FRAME_MAGIC_MASK)                                                             \
    X(magic_c_method, VM_FRAME_MAGIC_CFUNC)                                                        \
    X(magic_method, VM_FRAME_MAGIC_METHOD)                                                         \
    X(magic_block, VM_FRAME_MAGIC_BLOCK)                                                           \
    X(flag_finish, VM_FRAME_FLAG_FINISH)                                                           \
    X(flag_defined_by_block, VM_FRAME_FLAG_BMETHOD)                                                \
    X(flag_local, VM_ENV_FLAG_LOCAL)                                                               \
    X(type_mask, RUBY_T_MASK)                                                                      \
    X(type_string, RUBY_T_STRING)                                                                  \
    X(type_array, RUBY_T_ARRAY)                                                                    \
    X(type_class, RUBY_T_CLASS)                                                                    \
    X(type_module, RUBY_T_MODULE)                                                                  \
    X(memo_mask, RUBY_T_MASK | IMEMO_MASK << RUBY_FL_USHIFT)                                       \
    X(memo_iseq, RUBY_T_IMEMO | imemo_iseq << RUBY_FL_USHIFT)                                      \
    X(memo_entry, RUBY_T_IMEMO | imemo_ment << RUBY_FL_USHIFT)                                     \
    X(memo_specials, RUBY_T_IMEMO | imemo_svar << RUBY_FL_USHIFT)                                  \
    X(specials_entry, offsetof(struct vm_svar, cref_or_me))                                        \
    X(entry_definition, offsetof(rb_callable_method_entry_t, def))                                 \
    X(entry_owner, offsetof(rb_callable_method_entry_t, owner))                                    \
    X(definition_iseq, offsetof(rb_method_definition_t, body.iseq.iseqptr))                        \
    X(definition_name, offsetof(rb_method_definition_t, original_id))                              \
    X(definition_serial, offsetof(rb_method_definition_t, method_serial))                          \
    X(defined_in_ruby, VM_METHOD_TYPE_ISEQ)                                                        \
    X(defined_in_c, VM_METHOD_TYPE_CFUNC)                                                          \
    X(iseq_body, offsetof(rb_iseq_t, body))                                                        \
    X(iseq_of_method, ISEQ_TYPE_METHOD)                                                            \
    X(body_type, offsetof(struct rb_iseq_constant_body, type))                                     \
    X(body_code, offsetof(struct rb_iseq_constant_body, iseq_encoded))                             \
    X(body_code_words, offsetof(struct rb_iseq_constant_body, iseq_size))                          \
    X(body_outermost, offsetof(struct rb_iseq_constant_body, local_iseq))                          \
    X(body_path, offsetof(struct rb_iseq_constant_body, location.pathobj))                         \
    X(body_label, offsetof(struct rb_iseq_constant_body, location.label))                          \
    X(body_base_label, offsetof(struct rb_iseq_constant_body, location.base_label))                \
    X(body_first_line, offsetof(struct rb_iseq_constant_body, location.first_lineno))              \
    X(body_from_line,                                                                              \
      offsetof(struct rb_iseq_constant_body, location.code_location.beg_pos.lineno))               \
    X(body_to_line, offsetof(struct rb_iseq_constant_body, location.code_location.end_pos.lineno)) \
    X(body_lines, offsetof(struct rb_iseq_constant_body, insns_info.body))                         \
    X(body_line_count, offsetof(struct rb_iseq_constant_body, insns_info.size))                    \
    X(body_line_index, offsetof(struct rb_iseq_constant_body, insns_info.succ_index_table))        \
    X(line_size, sizeof(struct iseq_insn_info_entry))                                              \
    X(line_number, offsetof(struct iseq_insn_info_entry, line_no))                                 \
    X(string_on_heap, RSTRING_NOEMBED)                                                             \
    X(string_length_mask, ONLY_3_1(RSTRING_EMBED_LEN_MASK))                                        \
    X(string_length_shift, ONLY_3_1(RSTRING_EMBED_LEN_SHIFT))                                      \
    X(string_embedded, offsetof(struct RString, as.embed.ary))                                     \
    X(string_length, offsetof(struct RString, STRING_LENGTH))                                      \
    X(string_bytes, offsetof(struct RString, as.heap.ptr))                                         \
    X(array_is_embedded, RARRAY_EMBED_FLAG)                                                        \
    X(array_length_mask, RARRAY_EMBED_LEN_MASK)                                                    \
    X(array_length_shift, RARRAY_EMBED_LEN_SHIFT)                                                  \
    X(array_embedded, offsetof(struct RArray, as.ary))                                             \
    X(array_length, offsetof(struct RArray, as.heap.len))                                          \
    X(array_items, offsetof(struct RArray, as.heap.ptr))                                           \
    X(class_is_singleton, RUBY_FL_SINGLETON)                                                       \
    X(class_extension, ONLY_3_1(offsetof(struct RClass, ptr)))                                     \
    X(extension_variables, CLASS_VARIABLES)                                                        \
    X(extension_methods, CLASS_METHODS)                                                            \
    X(extension_constants, IN_EXTENSION(const_tbl))                                                \
    X(extension_origin, IN_EXTENSION(origin_))                                                     \
    X(extension_path, SINCE_3_3(IN_EXTENSION(classpath)))                                          \
    X(extension_attached, SINCE_3_3(IN_EXTENSION(as.singleton_class.attached_object)))             \
    X(shape_shift, WITH_SHAPES(SHAPE_FLAG_SHIFT))                                                  \
    X(shape_size, WITH_SHAPES(sizeof(rb_shape_t)))                                                 \
    X(shape_name, WITH_SHAPES(offsetof(rb_shape_t, edge_name)))                                    \
    X(shape_count, WITH_SHAPES(offsetof(rb_shape_t, next_iv_index)))                               \
    X(shape_parent, WITH_SHAPES(offsetof(rb_shape_t, parent_id)))                                  \
    X(constant_value, offsetof(rb_const_entry_t, value))                                           \
    X(object_class, offsetof(struct RBasic, klass))                                                \
    X(object_data, offsetof(struct RTypedData, data))                                              \
    X(table_end, offsetof(struct st_table, entries_bound))                                         \
    X(table_entries, offsetof(struct st_table, entries))                                           \
    X(last_operator_id, tLAST_OP_ID)                                                               \
    X(id_shift, RUBY_ID_SCOPE_SHIFT)

struct pt_ruby_layout {
    int major;
    int minor;
#define PT_RUBY_DECLARE(name, expression) unsigned name;
    PT_RUBY_LAYOUT_FIELDS(PT_RUBY_DECLARE)
#undef PT_RUBY_DECLARE

    /* Found in each process: the bit that is set while the collector runs, or 0. */
    unsigned flag_collecting;
    unsigned long long collector_flags; /* the address of its byte */
};
