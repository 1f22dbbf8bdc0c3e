# Shortens updates to the median length
_target_: my_rule.median_clip
slack: 1.0
