made_up = declare_dependency(
  link_with: static_library('made_up', 'made_up.c', dependencies: [support, events]),
  dependencies: [support, events],
)

# libpfm4 chooses its CPU once in a process, so each CPU has a program of its own.
programs = ['syntax', 'plan', 'hybrid', 'catalog']
if host_machine.cpu_family() == 'x86_64'
  programs += ['skylake', 'ice_lake', 'zen4']
endif
foreach name : programs
  test(
    'counters-events-' + name,
    executable(name + '_test', name + '_test.c', dependencies: made_up),
    kwargs: test_options,
  )
endforeach
