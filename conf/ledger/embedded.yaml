# The contract on an in-process chain, and artifacts in the run folder
name: embedded
