contend = executable(
  'contend',
  'contend.c',
  dependencies: dependency('threads'),
  kwargs: workload_options,
)

# Built by hand, so that the project needs no C++ compiler for anything else.
cxx = find_program('g++', required: false)
std_mutex = []
if cxx.found() and not meson.is_cross_build()
  std_mutex = custom_target(
    input: 'std_mutex.cc',
    output: 'std_mutex',
    command: [cxx, '-O2', '-g', '-pthread', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true,
  )
endif
