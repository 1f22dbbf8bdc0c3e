# 569 breast tumours with 30 measurements; no download
_target_: hedgerow.data.bundled.breast_cancer
name: breast_cancer
