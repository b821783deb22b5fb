/* Where one build of CPython keeps what we read. layouts/generate has a compiler evaluate each
 * expression below against that build's own headers. A field
 * that a version lacks is 0. The results are the same for x86-64 and AArch64. */
#pragma once

#include <linux/types.h>

#define PT_PYTHON_LAYOUT_FIELDS(X)                                                                 \
    X(is_free_threaded, FREE_THREADED(1, 0))                                                       \
    X(runtime_interpreters, offsetof(_PyRuntimeState, interpreters.head))                          \
    X(runtime_gil, FROM_3_12(0, offsetof(_PyRuntimeState, ceval.gil)))                             \
    X(interpreter_next, offsetof(PyInterpreterState, next))                                        \
    X(interpreter_threads, offsetof(PyInterpreterState, FROM_3_11(threads.head, tstate_head)))     \
    X(interpreter_modules, offsetof(PyInterpreterState, FROM_3_12(imports.modules, modules)))      \
    X(interpreter_gil, FROM_3_12(offsetof(PyInterpreterState, ceval.gil), 0))                      \
    X(interpreter_collector, offsetof(PyInterpreterState, gc))                                     \
    X(collector_is_active, offsetof(struct _gc_runtime_state, collecting))                         \
    X(interpreter_own_gil, FROM_3_13(offsetof(PyInterpreterState, _gil), 0))                       \
    X(own_gil_to_stopper,                                                                          \
      FROM_3_13(offsetof(PyInterpreterState, stoptheworld.requester) -                             \
                    offsetof(PyInterpreterState, _gil) - 2 * sizeof(pthread_mutex_t),              \
                0))                                                                                \
    X(gil_holder, offsetof(struct _gil_runtime_state, last_holder))                                \
    X(gil_is_locked, offsetof(struct _gil_runtime_state, locked))                                  \
    X(gil_switches, offsetof(struct _gil_runtime_state, switch_number))                            \
    X(gil_condition, offsetof(struct _gil_runtime_state, cond))                                    \
    X(thread_previous, offsetof(PyThreadState, prev))                                              \
    X(thread_next, offsetof(PyThreadState, next))                                                  \
    X(thread_interpreter, offsetof(PyThreadState, interp))                                         \
    X(thread_pthread, offsetof(PyThreadState, thread_id))                                          \
    X(thread_tid, FROM_3_11(offsetof(PyThreadState, native_thread_id), 0))                         \
    X(thread_frame, FROM_3_13(offsetof(PyThreadState, current_frame),                              \
                              FROM_3_11(0, offsetof(PyThreadState, frame))))                       \
    X(thread_base_frame, FROM_3_15(offsetof(PyThreadState, base_frame), 0))                        \
    X(thread_cframe, FROM_3_13(0, FROM_3_10(offsetof(PyThreadState, cframe), 0)))                  \
    X(thread_root_cframe, FROM_3_13(0, FROM_3_10(offsetof(PyThreadState, root_cframe), 0)))        \
    X(cframe_frame, FROM_3_13(0, FROM_3_11(offsetof(_PyCFrame, current_frame), 0)))                \
    X(cframe_previous, FROM_3_13(0, FROM_3_10(offsetof(CFRAME, previous), 0)))                     \
    X(frame_size, (offsetof(FRAME, FRAME_STATE) + 8) / 8 * 8)                                      \
    X(frame_previous, offsetof(FRAME, FROM_3_11(previous, f_back)))                                \
    X(frame_code, offsetof(FRAME, FROM_3_13(f_executable, f_code)))                                \
    X(frame_instruction, offsetof(FRAME, FROM_3_13(instr_ptr, FROM_3_11(prev_instr, f_lasti))))    \
    X(frame_state, offsetof(FRAME, FRAME_STATE))                                                   \
    X(frame_stack_top, FROM_3_14(0, FROM_3_11(offsetof(FRAME, stacktop), 0)))                      \
    X(frame_copy_index, FROM_3_14(FREE_THREADED(offsetof(FRAME, tlbc_index), 0), 0))               \
    X(code_flags, offsetof(PyCodeObject, co_flags))                                                \
    X(code_first_line, offsetof(PyCodeObject, co_firstlineno))                                     \
    X(code_file, offsetof(PyCodeObject, co_filename))                                              \
    X(code_name, offsetof(PyCodeObject, FROM_3_11(co_qualname, co_name)))                          \
    X(code_lines, offsetof(PyCodeObject, FROM_3_10(co_linetable, co_lnotab)))                      \
    X(code_bytecode, offsetof(PyCodeObject, FROM_3_11(co_code_adaptive, co_code)))                 \
    X(code_copies, FROM_3_14(FREE_THREADED(offsetof(PyCodeObject, co_tlbc), 0), 0))                \
    X(object_type, offsetof(PyObject, ob_type))                                                    \
    X(object_size, offsetof(PyVarObject, ob_size))                                                 \
    X(object_dict, FROM_3_13(MANAGED_DICT_OFFSET, FROM_3_11(-24, 0)))                              \
    X(type_name, offsetof(PyTypeObject, tp_name))                                                  \
    X(type_size, offsetof(PyTypeObject, tp_basicsize))                                             \
    X(type_flags, offsetof(PyTypeObject, tp_flags))                                                \
    X(type_dict_offset, offsetof(PyTypeObject, tp_dictoffset))                                     \
    X(type_shared_keys, offsetof(PyHeapTypeObject, ht_cached_keys))                                \
    X(bytes_data, offsetof(PyBytesObject, ob_sval))                                                \
    X(string_length, offsetof(PyASCIIObject, length))                                              \
    X(string_state, offsetof(PyASCIIObject, state))                                                \
    X(string_kind_shift, FROM_3_14(FREE_THREADED(8, 2), 2))                                        \
    X(string_ascii_data, sizeof(PyASCIIObject))                                                    \
    X(string_data, sizeof(PyCompactUnicodeObject))                                                 \
    X(dict_keys, offsetof(PyDictObject, ma_keys))                                                  \
    X(dict_values, offsetof(PyDictObject, ma_values))                                              \
    X(keys_index_size, FROM_3_11(offsetof(PyDictKeysObject, dk_log2_index_bytes), 8))              \
    X(keys_kind, FROM_3_11(offsetof(PyDictKeysObject, dk_kind), 0))                                \
    X(keys_count, FROM_3_11(offsetof(PyDictKeysObject, dk_nentries), 32))                          \
    X(keys_index, FROM_3_11(offsetof(PyDictKeysObject, dk_indices), 40))                           \
    X(values_items, FROM_3_11(offsetof(PyDictValues, values), 0))

/* From 3.13 on a process has a table of its own offsets, which then count. These are the fields
 * that it has and that a patch release may move, with their names there. */
#define PT_PYTHON_PUBLISHED_FIELDS(X)                                                              \
    X(runtime_interpreters, runtime_state.interpreters_head)                                       \
    X(interpreter_next, interpreter_state.next)                                                    \
    X(interpreter_threads, interpreter_state.threads_head)                                         \
    X(interpreter_modules, interpreter_state.imports_modules)                                      \
    X(interpreter_gil, interpreter_state.ceval_gil)                                                \
    X(interpreter_own_gil, interpreter_state.gil_runtime_state)                                    \
    X(interpreter_collector, interpreter_state.gc)                                                 \
    X(collector_is_active, gc.collecting)                                                          \
    X(thread_pthread, thread_state.thread_id)                                                      \
    X(thread_tid, thread_state.native_thread_id)                                                   \
    X(thread_frame, thread_state.current_frame)                                                    \
    X(thread_base_frame, FROM_3_15(thread_state.base_frame, cookie))                               \
    X(code_bytecode, code_object.co_code_adaptive)                                                 \
    X(code_copies, FROM_3_14(FREE_THREADED(code_object.co_tlbc, cookie), cookie))

/* These it has too, but a build in which they differ is not the one known here. */
#define PT_PYTHON_CONFIRMED_FIELDS(X)                                                              \
    X(frame_previous, interpreter_frame.previous)                                                  \
    X(frame_code, interpreter_frame.executable)                                                    \
    X(frame_instruction, interpreter_frame.instr_ptr)                                              \
    X(frame_state, interpreter_frame.owner)                                                        \
    X(code_first_line, code_object.firstlineno)                                                    \
    X(code_file, code_object.filename)                                                             \
    X(code_name, code_object.qualname)                                                             \
    X(code_lines, code_object.linetable)                                                           \
    X(object_type, pyobject.ob_type)                                                               \
    X(string_ascii_data, unicode_object.asciiobject_size)

#define PT_PYTHON_DECLARE_FIELD(name, value) __s32 name;

struct pt_python_layout {
    int major;
    int minor;
    PT_PYTHON_LAYOUT_FIELDS(PT_PYTHON_DECLARE_FIELD)
    __s32 pthread_tid; /* depends on the C library, so it is found in the process */
};

struct pt_python_build {
    struct pt_python_layout layout;
    struct {
        PT_PYTHON_PUBLISHED_FIELDS(PT_PYTHON_DECLARE_FIELD)
        PT_PYTHON_CONFIRMED_FIELDS(PT_PYTHON_DECLARE_FIELD)
    } published; /* where in that table each is */
};
