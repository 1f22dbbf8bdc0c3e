# 1,797 small handwritten digits; no download
_target_: hedgerow.data.bundled.digits
name: digits
