test(
  'critical_path-made_up_jobs',
  executable('made_up_jobs_test', 'made_up_jobs_test.c', dependencies: [scripted, store]),
  kwargs: test_options,
)

job = executable('job', 'job.c', dependencies: dependency('threads'), kwargs: workload_options)
test(
  'critical_path-real_jobs',
  executable('real_jobs_test', 'real_jobs_test.c', dependencies: terminal),
  depends: [prof_top, agent_files, job],
  kwargs: test_options,
)
