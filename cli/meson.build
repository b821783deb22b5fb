prof_top_sources = files(
  'batch.c',
  'diff.c',
  'help.c',
  'inputs.c',
  'launch.c',
  'main.c',
  'merge.c',
  'message.c',
  'options.c',
  'record.c',
  'report.c',
  'run.c',
  'screen.c',
  'top.c',
  'vigil.c',
  'view.c',
)
prof_top_needs = [events, live, perf_data, pipeline, report, store, tui]
