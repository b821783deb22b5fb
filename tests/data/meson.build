data_workloads = [
  executable('contend', 'programs/contend.c', dependencies: dependency('threads'), kwargs: workload_options),
  executable(
    'heap',
    'programs/heap.c',
    include_directories: project_root,
    override_options: ['b_sanitize=none', 'debug=true'],
    c_args: ['-O0', '-U_FORTIFY_SOURCE'],
  ),
  executable('tour', 'programs/tour.c', kwargs: workload_options),
]

data_tests = {
  'sites': [process_subject, data],
  'sharing': [scripted, store],
  'names': [process_subject, terminal],
  'clock': [support],
}
if host_machine.cpu_family() == 'x86_64'
  data_tests += {'stepped': [process_subject, data, perf_source]}
endif

foreach name, needs : data_tests
  test(
    'data-' + name,
    executable(name + '_test', name + '_test.c', dependencies: needs),
    depends: [prof_top, agent_files, data_workloads],
    kwargs: test_options,
  )
endforeach
