# These compile the sources under programs/ as they run, each in the way that it is about.
process_subject = declare_dependency(
  link_with: static_library('subject', 'subject.c', dependencies: [process, support]),
  dependencies: [process, support, unwind],
)

foreach name : ['cfi_limits', 'debug_files', 'dwarf_budget', 'files', 'kernel', 'names', 'rows', 'space']
  test(
    'process-' + name,
    executable(name + '_test', name + '_test.c', c_args: debuginfod_args, dependencies: process_subject),
    kwargs: test_options,
  )
endforeach

test(
  'process-rebuild',
  executable('rebuild_test', 'rebuild_test.c', dependencies: support),
  depends: [prof_top, agent_files],
  kwargs: test_options,
)
