subdir('completion')

prof_top_sources = files(
  'agents.c',
  'batch.c',
  'capture.c',
  'diff.c',
  'doctor.c',
  'ending.c',
  'engine.c',
  'help.c',
  'inputs.c',
  'launch.c',
  'list.c',
  'main.c',
  'merge.c',
  'message.c',
  'options.c',
  'record.c',
  'report.c',
  'run.c',
  'screen.c',
  'summary.c',
  'survivors.c',
  'top.c',
  'vigil.c',
  'view.c',
)
prof_top_needs = [bpf, built_in_agents, dependency('dl'), events, live, perf_data, pipeline, report, signal_feed, store, tui]
