/*
 * The JIT profiling API (iJIT), through which a compiler tells a profiler about the code that it
 * generates. Source and binary compatible with Intel's header of this name, including the calls
 * that its later versions dropped. Link with `pkg-config --libs prof-top-jit`, and see
 * prof-top-jit(3).
 */
#ifndef PROF_TOP_JITPROFILING_H
#define PROF_TOP_JITPROFILING_H

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the API's own tags */

/* Each is followed by the type of its data. */
typedef enum iJIT_jvm_event {
    iJVM_EVENT_TYPE_SHUTDOWN = 2,                     /* none */
    iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED = 13,        /* iJIT_Method_Load */
    iJVM_EVENT_TYPE_METHOD_UNLOAD_START = 14,         /* iJIT_Method_Id, or the struct of a load */
    iJVM_EVENT_TYPE_METHOD_UPDATE = 15,               /* iJIT_Method_Load */
    iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED = 16, /* iJIT_Method_Inline_Load */
    iJVM_EVENT_TYPE_METHOD_UPDATE_V2 = 17,            /* iJIT_Method_Update */
    iJVM_EVENT_TYPE_ENTER_NIDS = 19,                  /* iJIT_Method_NIDS */
    iJVM_EVENT_TYPE_LEAVE_NIDS = 20,                  /* iJIT_Method_NIDS */
    iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2 = 21,     /* iJIT_Method_Load_V2 */
    iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3 = 22      /* iJIT_Method_Load_V3 */
} iJIT_JVM_EVENT;

/* The events that a profiler wants. */
typedef enum _iJIT_ModeFlags {
    iJIT_NO_NOTIFICATIONS = 0,
    iJIT_BE_NOTIFY_ON_LOAD = 1,
    iJIT_BE_NOTIFY_ON_UNLOAD = 2,
    iJIT_BE_NOTIFY_ON_METHOD_ENTRY = 4,
    iJIT_BE_NOTIFY_ON_METHOD_EXIT = 8
} iJIT_ModeFlags;

typedef enum _iJIT_IsProfilingActiveFlags {
    iJIT_NOTHING_RUNNING = 0,
    iJIT_SAMPLING_ON = 1,
    iJIT_CALLGRAPH_ON = 2 /* entries and exits are wanted too */
} iJIT_IsProfilingActiveFlags;

typedef enum _iJDEnvironmentType {
    iJDE_JittingAPI = 2
} iJDEnvironmentType;

typedef enum _iJIT_CodeArchitecture {
    iJIT_CA_NATIVE,
    iJIT_CA_32,
    iJIT_CA_64
} iJIT_CodeArchitecture;

typedef enum _iJIT_SegmentType {
    iJIT_CT_UNKNOWN,
    iJIT_CT_CODE,
    iJIT_CT_DATA,
    iJIT_CT_KEEP,
    iJIT_CT_EOF
} iJIT_SegmentType;

/* The line of the bytes that END at Offset, and begin at the previous entry's. 0 is unknown. */
typedef struct _LineNumberInfo {
    unsigned int Offset;
    unsigned int LineNumber;
} LineNumberInfo, *pLineNumberInfo;

typedef struct _iJIT_Method_Id {
    unsigned int method_id;
} iJIT_Method_Id, *piJIT_Method_Id;

typedef struct _iJIT_Method_NIDS {
    unsigned int method_id;
    unsigned int stack_id; /* ignored */
    char *method_name;     /* may be NULL for a method that was loaded */
} iJIT_Method_NIDS, *piJIT_Method_NIDS;

/* In these four, the line table and every string but the method's name may be NULL. */

typedef struct _iJIT_Method_Load {
    unsigned int method_id; /* the regions of one method share it */
    char *method_name;
    void *method_load_address;
    unsigned int method_size;
    unsigned int line_number_size;
    pLineNumberInfo line_number_table;
    unsigned int class_id; /* ignored */
    char *class_file_name; /* goes before the method's name */
    char *source_file_name;
    void *user_data; /* these three are ignored, and only older headers have them */
    unsigned int user_data_size;
    iJDEnvironmentType env;
} iJIT_Method_Load, *piJIT_Method_Load;

typedef struct _iJIT_Method_Load_V2 {
    unsigned int method_id;
    char *method_name;
    void *method_load_address;
    unsigned int method_size;
    unsigned int line_number_size;
    pLineNumberInfo line_number_table;
    char *class_file_name;
    char *source_file_name;
    char *module_name;
} iJIT_Method_Load_V2, *piJIT_Method_Load_V2;

typedef struct _iJIT_Method_Load_V3 {
    unsigned int method_id;
    char *method_name;
    void *method_load_address;
    unsigned int method_size;
    unsigned int line_number_size;
    pLineNumberInfo line_number_table;
    char *class_file_name;
    char *source_file_name;
    char *module_name;
    iJIT_CodeArchitecture module_arch;
} iJIT_Method_Load_V3, *piJIT_Method_Load_V3;

typedef struct _iJIT_Method_Inline_Load {
    unsigned int method_id;
    unsigned int parent_method_id; /* what it was inlined into, which may be inlined itself */
    char *method_name;
    void *method_load_address;
    unsigned int method_size;
    unsigned int line_number_size;
    pLineNumberInfo line_number_table;
    char *class_file_name;
    char *source_file_name;
} iJIT_Method_Inline_Load, *piJIT_Method_Inline_Load;

/* Bytes within a loaded method have changed. */
typedef struct _iJIT_Method_Update {
    void *load_address;
    unsigned int size;
    iJIT_SegmentType type;   /* ignored */
    const char *data_format; /* ignored */
} iJIT_Method_Update, *piJIT_Method_Update;

/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

typedef void (*iJIT_ModeChangedEx)(void *user_data, iJIT_ModeFlags flags);

#define JITAPI

#pragma GCC visibility push(default)

/* Copies what it needs of @data. 1 if the event was taken, and otherwise 0. */
int iJIT_NotifyEvent(iJIT_JVM_EVENT event, void *data);

/* 0 once the ids have run out. */
unsigned int iJIT_GetNewMethodID(void);

iJIT_IsProfilingActiveFlags iJIT_IsProfilingActive(void);

/* Calls @callback now, and from another thread whenever the flags change. NULL ends that. */
void iJIT_RegisterCallbackEx(void *user_data, iJIT_ModeChangedEx callback);

/* The calling thread has left every method that it entered. */
void FinalizeThread(void);

/* Ends the callbacks. Later events are ignored. */
void FinalizeProcess(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
