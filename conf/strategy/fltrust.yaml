# Weighs updates by agreement with the coordinator's own; needs data at the coordinator
_target_: hedgerow.strategies.fltrust
name: fltrust
