sampler_target = executable('target', 'target.c', dependencies: dependency('threads'), kwargs: workload_options)
sampler_rig = static_library('rig', 'rig.c', dependencies: [support, live])

foreach name : ['follow', 'counters', 'time', 'limits', 'errors']
  test(
    'sampler-' + name,
    executable(name + '_test', name + '_test.c', link_with: sampler_rig, dependencies: [support, live]),
    depends: sampler_target,
    kwargs: test_options,
  )
endforeach
