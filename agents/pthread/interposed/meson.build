pthread_sources += files('contest.c', 'level.c', 'party.c', 'sums.c')
