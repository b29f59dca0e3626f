core_sources += files(
  'event_marks.c', 'event_set.c', 'file.c', 'file_path.c', 'header.c', 'histogram.c', 'intervals.c',
  'lost_children.c', 'notes.c',
  'recording.c', 'ring.c', 'room.c', 'segments.c', 'stats.c')
core_sources += files('slow_calls.c')
