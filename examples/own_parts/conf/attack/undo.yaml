# Pushes the model back through zero
_target_: my_attack.undo
strength: 20.0
