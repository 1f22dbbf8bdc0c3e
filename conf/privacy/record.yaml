# DP-SGD: hides each record, or each patient
name: record
