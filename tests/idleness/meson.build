phases_options = workload_options + {'c_args': '-fopenmp', 'dependencies': dependency('threads')}
phases = [executable('phases', 'phases.c', link_args: '-fopenmp', kwargs: phases_options)]

# libomp also answers the calls that GCC makes.
if cc.links('int main(void) { return 0; }', args: '-l:libomp.so.5', name: 'libomp')
  phases += executable('phases-libomp', 'phases.c', link_args: '-l:libomp.so.5', kwargs: phases_options)
endif

idleness_rig = static_library('idleness-rig', 'rig.c', dependencies: support)

foreach name, needs : {
  'idleness': [support],
  'parts': [support, built_in_agents],
  'screen': [terminal, store],
  'soak': [support],
}
  test(
    'idleness-' + name,
    executable(name + '_test', name + '_test.c', link_with: idleness_rig, dependencies: needs),
    depends: [prof_top, agent_files, phases],
    suite: name == 'soak' ? 'soak' : [],
    kwargs: test_options,
  )
endforeach
