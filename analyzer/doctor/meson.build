analyzer_sources += files('advice.c', 'doctor.c', 'machine.c', 'patient.c', 'print.c', 'trial.c')

# The library has to find this function in a stripped hwprof too.
analyzer_libraries += declare_dependency(
  link_args: '-Wl,--export-dynamic-symbol=hwprof_patient_call')
